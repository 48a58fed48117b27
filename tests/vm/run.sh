#!/usr/bin/env bash
# Boot a virtual machine with Yama on and a current systemd, and run guest.py in it as an ordinary user.
# It needs root, qemu-system-x86, debootstrap and uv. The base system is kept in $NERVOUS_VM for the next run.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
project=$here/../..
work=${NERVOUS_VM:-${XDG_CACHE_HOME:-~/.cache}/nervous-vm}
root=$work/root
mkdir -p "$work"

if [[ ! -e $root/usr/bin/python3 ]]; then
    packages=systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,udev,kmod,linux-image-amd64,python3,python3-venv,procps
    debootstrap --variant=minbase --include=$packages testing "$root"
fi

# Wheels are fetched out here and installed in a chroot, since the machine has no network and is slow.
version=$(chroot "$root" python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
rm -f "$root"/wheels/nervous*.whl
uv build --quiet --wheel --out-dir "$root/wheels" "$project"
echo openai | uv pip compile --quiet --python-version "$version" "$project/pyproject.toml" - >"$work/requirements"
uvx --quiet pip download --quiet --dest "$root/wheels" --python-version "$version" --only-binary=:all: --no-deps \
    --platform=manylinux_2_{5,17,24,27,28,34}_x86_64 --platform=manylinux{1,2014}_x86_64 -r "$work/requirements"
chroot "$root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin sh -ec '
    id ada 2>/dev/null || useradd --create-home --shell /bin/bash ada
    for venv in /opt/nervous /home/ada/sdk; do [ -d $venv ] || python3 -m venv $venv; done
    /home/ada/sdk/bin/pip install --quiet --no-index --find-links /wheels openai
    /opt/nervous/bin/pip uninstall --quiet --yes nervous-system
    /opt/nervous/bin/pip install --quiet --no-index --find-links /wheels nervous-system
    ln -sf /opt/nervous/bin/nervous* /usr/local/bin
    mkdir -p /var/lib/systemd/linger && touch /var/lib/systemd/linger/ada
    echo "127.0.0.1 localhost" > /etc/hosts' >/dev/null
cp "$here/guest.py" "$project/docs/tutorial.md" "$root/opt/"
cat >"$root/etc/systemd/system/trial.service" <<'END'
[Unit]
After=systemd-logind.service systemd-user-sessions.service
[Service]
User=ada
PAMName=login
WorkingDirectory=~
ExecStart=/usr/bin/python3 -u /opt/guest.py
StandardOutput=file:/dev/ttyS1
ExecStopPost=+/bin/sh -c 'echo "refused probes in the kernel log: $$(journalctl -k | grep -c "ptrace attach of")"; if [ -e /home/ada/reboot ]; then systemctl reboot; else systemctl poweroff; fi'
END
mkdir -p "$root/etc/systemd/system/multi-user.target.wants"
ln -sf ../trial.service "$root/etc/systemd/system/multi-user.target.wants/"

rm -f "$work/disk" "$work/results"
mke2fs -q -t ext4 -d "$root" "$work/disk" 4G
# Its clock counts instructions, so that nervous's deadlines hold in there however slow the emulation is.
timeout 2h qemu-system-x86_64 -accel tcg -icount shift=0,sleep=off -cpu Nehalem -m 2048 -nic none -display none \
    -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* -drive "file=$work/disk,format=raw,if=virtio" \
    -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.firstboot=off sysctl.kernel.yama.ptrace_scope=1' \
    -serial "file:$work/console" -serial "file:$work/results"
cat "$work/results"
grep -q '^all passed' "$work/results"
