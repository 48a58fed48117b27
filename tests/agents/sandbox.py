"""Pid and network namespaces in which a real agent sees only loopback and the test's own processes."""

import os
import pwd
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.namespaces import first_pid, unshare
from tests.support.tools import NERVOUS, ROOT, tool

# Both agents put sockets under /tmp whatever TMPDIR says, so they get their own, with our two folders bound into it.
# As pid 1, bash reaps orphans. It ends when our end of its input closes, even if we are killed.
FIRST_PROCESS = """
    set -e
    "$0" link set lo up
    exec 3<"$1" 4<"$2"
    mount -t tmpfs tmpfs /tmp
    mkdir -p "$1" "$2"
    mount --no-canonicalize --rbind /proc/self/fd/4 "$2"
    mount --no-canonicalize --bind /proc/self/fd/3 "$1"
    echo ready
    cat
    exit
"""
REPLACE_FOLDER = """
    set -e
    top=$1 new=$(mktemp -d)
    shift
    mount -t tmpfs -o mode=755 tmpfs "$new"
    for kept; do
        mkdir -p "$new${kept#"$top"}"
        mount --rbind "$kept" "$new${kept#"$top"}"
    done
    mount --rbind "$new" "$top"
"""


class Sandbox:
    """Everything in it starts from an empty environment, and ends when its first process does."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.home, self.work = folder / "user", folder / "work"
        for made in (self.home, self.work):
            made.mkdir(mode=0o700, parents=True)
        self.environment = {
            "PATH": f"{Path(tool('node')).parent}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "NERVOUS_SEMANTIC": "off",
            "SHELL": "/bin/bash",
            "NERVOUS_HOME": str(folder / "home"),
        }
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        namespaces = [tool("unshare"), *user, "--pid", "--net", "--mount-proc", "--kill-child"]
        self._unshare = unshare(
            [*namespaces, "/bin/bash", "-c", FIRST_PROCESS, tool("ip"), folder, ROOT], self.environment
        )
        init = first_pid(self._unshare, self.close, "the agents")
        as_user = ["--user", "--preserve-credentials"] if user else []
        self.enter = [tool("nsenter"), "--target", init, *as_user, "--pid", "--net", "--mount", "env", "-C", self.work]
        self._enter_as_root, self._owner = self.enter, None

    def drop_root(self):
        """From now on, commands run with no capability, and as `nobody` if we are root."""
        drop = [tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        if os.geteuid() == 0:
            self._owner = pwd.getpwnam("nobody")
            drop += [f"--reuid={self._owner.pw_uid}", f"--regid={self._owner.pw_gid}", "--clear-groups"]
            agents_python = (ROOT / ".tools/stock/bin/python").resolve().parents[1]  # not ours under `make newest`
            self._open_way_to(*{Path(sys.base_prefix).resolve(), agents_python, ROOT, (ROOT / ".tools").resolve()})
            self.hand_over(self.folder)
        self.enter = [*self._enter_as_root, *drop]

    def hand_over(self, folder):
        """Give files that the test made to the user that commands run as."""
        if self._owner:
            subprocess.run(["chown", "-R", f"{self._owner.pw_uid}:{self._owner.pw_gid}", folder], check=True)

    def _open_way_to(self, *folders):
        """Python may be in root's home. In the sandbox, such a closed folder is replaced by one with only these."""
        closed = {each for folder in folders for each in folder.parents if not each.stat().st_mode & stat.S_IXOTH}
        for top in (each for each in closed if closed.isdisjoint(each.parents) and not each.is_relative_to("/tmp")):
            self.run("bash", "-c", REPLACE_FOLDER, "-", top, *(each for each in folders if top in each.parents))

    def hide_like_yama(self, pid):
        """Make the files in /proc unreadable that Yama guards: a process's memory, and its threads' system calls."""
        (closed := self.folder / f"closed-{pid}").touch(mode=0)
        script = 'for file in /proc/$1/mem /proc/$1/syscall /proc/$1/task/*/syscall; do mount --bind "$0" "$file"; done'
        subprocess.run([*self._enter_as_root, "sh", "-ec", script, closed, str(pid)], check=True)

    def run(self, *command, check=True):
        done = subprocess.run(
            [*self.enter, *command], env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def start(self, *command, log):
        self.run("bash", "-c", f'setsid "$@" >>{shlex.quote(str(self.folder / log))} 2>&1 &', "-", *command)

    def running(self, pids):
        states = self.run("ps", "-o", "pid=,stat=", "-p", ",".join(map(str, pids)), check=False)
        return [line for line in states.splitlines() if "Z" not in line]

    def close(self):
        self._unshare.communicate()
        for copy in self.folder.glob("*/.codex/packages"):  # Codex copies 400 MB of itself here
            shutil.rmtree(copy)


class SandboxFleet(Fleet):
    """The usual Fleet, with every command run in the sandbox. Its pids mean nothing outside."""

    def __init__(self, sandbox):
        super().__init__(sandbox.folder, None, interval="0.5s")
        self.sandbox, self.environment = sandbox, sandbox.environment
        self.wrapper = []  # goes before each `nervous` command

    def run(self, *arguments, **options):
        self.program = [*self.sandbox.enter, *self.wrapper, NERVOUS]
        return super().run(*arguments, **options)

    def start_watching(self):
        self.sandbox.start(*self.wrapper, NERVOUS, "watch", log="watch.out")
        self.until(lambda: self.status().last_cycle, "the first cycle")

    def arm_and_watch(self, name):
        self.run("arm", name, "--yes")
        self.start_watching()
