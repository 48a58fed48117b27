"""Whether the pod can search by meaning, without which it misses most questions that are put in other words."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.sqlite import connect_to_read
from nervous.operate.doctor.finding import Check, Finding

POD_MODEL = Check("pod model")


def of_model(home: Home) -> Iterator[Finding]:
    """Nothing for a home that has no pod. This neither downloads the model nor upgrades the pod's file."""
    if not home.pod_database.exists():
        return
    from pod_server.semantic import files

    try:
        if not (setting := files.Setting.chosen(_stored_setting(home))):
            yield POD_MODEL.ok("Search by meaning has been turned off, so the pod searches by words")
            return
        files.find(home, setting)
    except sqlite3.Error as error:
        yield POD_MODEL.warning(f"{home.pod_database} cannot be read: {error}", "Run `nervous pod list` to see why")
    except files.Unavailable as error:
        fix = "Run `nervous pod semantic enable` with a network, or give its --model a folder"
        yield POD_MODEL.warning(f"The pod searches by words alone. {error}", fix)
    except NervousError as error:
        fix = "Install nervous on a Python that onnxruntime supports, or run `nervous pod semantic disable`"
        yield POD_MODEL.warning(f"The pod searches by words alone. {error}", fix)
    else:
        yield POD_MODEL.ok(f"The pod searches by meaning, with {setting.model}")


def _stored_setting(home: Home) -> str | None:
    from pod_server.storage import settings

    with closing(connect_to_read(home.pod_database)) as sql:
        has_settings = sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'settings'").fetchone()
        return settings.read(sql).get(settings.SEMANTIC) if has_settings else None
