"""What keeps a process running, and so how to find it and bring it back."""

import os
from contextlib import suppress

from nervous.common.errors import NervousError
from nervous.common.host import ancestors
from nervous.operate.add import identity, schedules
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.add.process import LiveProcess
from nervous.reflex.managers import docker, pm2, supervisord, systemd
from nervous.reflex.managers.base import Recognised
from nervous.reflex.managers.tmux import last_pane, panes, server
from nervous.reflex.managers.tmux.pane_process import pane_processes
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.table import ProcessTable


def recognise(process: LiveProcess, table: ProcessTable) -> EntryDraft:
    """Only a manager that runs this process itself counts: a bot started over ssh is not sshd's unit."""
    chain = [each.stat for each in process.chain]
    if draft := _managed(docker.recognise(chain), process, table) or _tmux(process):
        return draft
    if draft := _managed(pm2.recognise(chain) or supervisord.recognise(chain), process, table):
        return draft
    launcher = process.chain[-1].parent
    name = launcher.name.lower() if launcher else ""
    if name in ("cron", "crond", "anacron") and not _runs_at_boot(process):
        note = "cron started it, so each run counts as pending work. If it runs on and waits for work, use --no-job."
        return EntryDraft("cron", keys={"match": identity.pattern(process), "job": True}, notes=[note])
    return _managed(systemd.recognise(chain), process, table) or EntryDraft(keys=identity.pidfile_or_match(process))


def _managed(found: Recognised | None, process: LiveProcess, table: ProcessTable) -> EntryDraft | None:
    if found is None:
        return None
    keys: dict[str, Value] = dict(found.keys)
    if found.manager == "pm2":
        # Its pidfile's name holds an id that may change, so that is used only where a pattern would be ambiguous.
        pattern = identity.pattern(process)
        if "pidfile" not in keys or not identity.rivals(process, pattern, table):
            keys.pop("pidfile", None)
            keys["match"] = pattern
    elif found.manager == "supervisord":
        keys |= identity.pidfile_or_match(process)
    elif not keys:  # a container that docker cannot name
        keys["match"] = identity.pattern(process)
    return EntryDraft(found.manager, found.name, keys, list(found.notes))


def _tmux(process: LiveProcess) -> EntryDraft | None:
    host = next((stat for stat in ancestors(process.pid)[1:] if stat.name.startswith("tmux")), None)
    if host is None:
        return None
    import psutil  # late, so that `nervous --help` works where it does not

    socket = process.variables.get("TMUX", "").rsplit(",", 2)[0]
    with suppress(psutil.Error):
        socket = next(
            (str(each.laddr) for each in psutil.Process(host.pid).net_connections("unix") if each.laddr), socket
        )
    listed, chain = server.list_panes(socket or None), {each.pid for each in process.chain}
    line = {stat.pid for stat in ancestors(process.pid)}
    pane = next((each for each in listed if each.pid in line), None)
    inside = pane_processes(pane).candidates if pane else []
    if pane is None or len(inside) != 1 or inside[0].stat.pid not in chain:
        return None
    alone = len(server.addressed(listed, pane.session)) == 1
    draft = EntryDraft("tmux", pane.session if alone and not pane.session.isdigit() else "")
    draft.keys["tmux"] = pane.session if alone else pane.address
    if pane.socket != f"/tmp/tmux-{os.getuid()}/default":
        draft.keys["tmux_socket"] = pane.socket
    try:
        seen = last_pane.observe("", pane, inside[0])
        panes.check_repeatable(seen, seen.cwd)
        draft.notes.append(
            f"With no `start`, a restart runs this again in its pane: {LiveProcess(inside[0].stat).shown}"
        )
    except NervousError as error:
        draft.notes.append(f"With no `start` it cannot be restarted: {str(error).rpartition(':')[0]}. Use --start.")
    return draft


def _runs_at_boot(process: LiveProcess) -> bool:
    """What `@reboot` starts is a daemon, and would be ended for being idle if it were taken for a job."""
    command = programs.inline_command(process.chain[-1].words) or process.chain[-1].name
    return any(each.when == schedules.AT_BOOT and command in each.command for each in schedules.cron_jobs())
