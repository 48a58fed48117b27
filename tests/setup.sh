#!/usr/bin/env bash
# Install what the demo, the tests or the benchmarks need. Running it again costs nothing.
#
#   tests/setup.sh python   .venv, with the project and its development tools
#   tests/setup.sh          that, and the outside programs that tests run against
set -euo pipefail
cd "$(dirname "$0")/.."

python_environment() {
    # The scripts in bin/ are copied, even by an editable install.
    [[ ! -e .venv/installed || -n $(find pyproject.toml bin -newer .venv/installed) ]] || return 0
    echo "Installing the project into .venv"
    [[ -x .venv/bin/python ]] || "${PYTHON:-python3}" -m venv .venv
    [[ -x .venv/bin/uv ]] || .venv/bin/python -m pip install --quiet --disable-pip-version-check uv
    .venv/bin/uv pip install --quiet --python .venv --reinstall-package nervous-system --editable . --group dev
    touch .venv/installed
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo --non-interactive "$@"; fi
}

# Tests skip, with the reason, where one of these is missing; under CI they fail instead.
system_programs() {
    local pair wanted=()
    for pair in cron:cron chromium:chromium ip:iproute2 ssh-keygen:openssh-client tmux:tmux systemctl:systemd \
        npm:npm curl:curl git:git /usr/bin/python3:python3; do
        PATH=$PATH:/usr/sbin:/sbin command -v "${pair%%:*}" >/dev/null || wanted+=("${pair##*:}")
    done
    ((${#wanted[@]})) || [[ ! -e .tools/installed ]] || return 0
    if ! command -v apt-get >/dev/null || ! as_root apt-get update -qq; then
        echo "Cannot use apt here. Tests skip without: ${wanted[*]} monit prometheus prometheus-alertmanager" >&2
        return 0
    fi
    if ((${#wanted[@]})); then
        echo "Installing ${wanted[*]}"
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            "${wanted[@]}" fonts-dejavu-core >/dev/null
    fi
    unpack_servers
}

# Unpacked, not installed: installing them would start system services.
unpack_servers() {
    [[ -e .tools/installed ]] && return 0
    echo "Unpacking monit, Prometheus and Alertmanager into .tools"
    mkdir -p .tools
    (cd .tools && apt-get download -qq monit prometheus prometheus-{alertmanager,node-exporter} 2>/dev/null)
    if apt-cache show promtool >/dev/null 2>&1; then (cd .tools && apt-get download -qq promtool 2>/dev/null); fi
    local package
    for package in .tools/*.deb; do dpkg -x "$package" .tools && rm "$package"; done
    touch .tools/installed
}

node_programs() {
    [[ tests/package.json -nt tests/node_modules/.installed ]] || return 0
    command -v npm >/dev/null || { echo "npm is needed for bats and the outside clients: install Node.js" >&2; exit 1; }
    echo "Installing bats and the outside clients into tests/node_modules"
    (cd tests && npm install --no-audit --no-fund --no-package-lock --loglevel=error >/dev/null)
    touch tests/node_modules/.installed
}

python_environment
if [[ ${1:-} != python ]]; then
    system_programs
    node_programs
fi
