"""Turn search by meaning on and off for every pod in a home, and keep it ready in a server."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.times import format_time
from pod_server.memory.index import entries
from pod_server.memory.model import Json
from pod_server.memory.pod import list_pods
from pod_server.pods import Pods
from pod_server.semantic import files, loading
from pod_server.semantic.files import DEFAULT, Setting, Unavailable
from pod_server.storage import settings

_BATCH = 50
# A server answers its client's greeting first. It then looks for work now and then, and less often while offline.
_FIRST_LOOK_S, _LOOK_S, _SLOWEST_LOOK_S = 1.0, 15.0, 1800.0
_log = logging.getLogger(__name__)


def setting_of(pods: Pods) -> Setting | None:
    with pods.database.transaction() as sql:
        return Setting.chosen(settings.read(sql).get(settings.SEMANTIC))


def enable(pods: Pods, name: str | None) -> None:
    """Without a name, keep the model in use. It is downloaded only if it is not on this machine, whole."""
    files.require_libraries()
    current = setting_of(pods) or DEFAULT
    name = name or current.model
    folder = _obtain(pods, name, current)
    cosine = loading.open_encoder(folder).unrelated_cosine()
    setting = Setting(name, str(files.digest(folder)), cosine, format_time(time.time()), str(folder.absolute()))
    with pods.database.transaction(write=True) as sql:
        if (Setting.chosen(settings.read(sql).get(settings.SEMANTIC)) or DEFAULT).digest != setting.digest:
            entries.drop_vectors(sql)
        settings.put(sql, settings.SEMANTIC, setting.to_text())
    for other in set(files.in_home(pods.home).glob("[!.]*")) - {folder}:
        shutil.rmtree(other, ignore_errors=True)


def _obtain(pods: Pods, name: str, current: Setting) -> Path:
    if name == current.model:
        with suppress(Unavailable):
            return files.find(pods.home, current)
    if (local := Path(name).expanduser()).is_dir():
        loading.open_encoder(local)  # A model that cannot be run is not kept.
        return files.copy_into(pods.home, local)
    return files.fetch(name, again=name == current.model != DEFAULT.model)


def disable(pods: Pods) -> None:
    with pods.database.transaction(write=True) as sql:
        settings.put(sql, settings.SEMANTIC, files.OFF)
        entries.drop_vectors(sql)
    shutil.rmtree(files.in_home(pods.home), ignore_errors=True)


def embed_waiting(pods: Pods, report: Callable[[int, int], None]) -> None:
    """Give a vector to every entry that lacks one."""
    done, total = 0, _count_waiting(pods)
    for count in _batches(pods):
        done += count
        report(done, max(done, total))


def _batches(pods: Pods) -> Iterator[int]:
    """Embed one batch at each step, and give its size."""
    with pods.database.transaction() as sql:
        names = [each["user_id"] for each in list_pods(sql)]
    for user_id in names:
        while count := pods.embed_waiting(user_id, _BATCH):
            yield count


def _count_waiting(pods: Pods) -> int:
    with pods.open("") as pod:
        return int(pod.sql.execute("SELECT count(*) FROM entries WHERE vector IS NULL").fetchone()[0])


def status(pods: Pods) -> Json:
    setting, waiting = setting_of(pods), _count_waiting(pods)
    with pods.open("") as pod:
        (total,) = pod.sql.execute("SELECT count(*) FROM entries").fetchone()
    return {
        "enabled": setting is not None,
        "model": setting and setting.model,
        "indexed": total - waiting,
        "waiting": waiting if setting else 0,
        "problem": pod.model_problem,
    }


@contextmanager
def kept_ready(pods: Pods) -> Iterator[None]:
    """Meanwhile, in the background, fetch the default model if it is missing and embed the entries that wait."""
    worker = _Worker(pods)
    threading.Thread(target=worker.run, daemon=True).start()
    try:
        yield
    finally:
        worker.stop()


class _Worker:
    def __init__(self, pods: Pods) -> None:
        self._pods = pods
        self._stopping = threading.Event()
        # A download may be abandoned at exit, but Python can crash if it exits while a thread runs the model.
        self._busy = threading.Lock()

    def run(self) -> None:
        wait_s = _FIRST_LOOK_S
        while not self._stopping.wait(wait_s):
            try:
                if self._embed_waiting():
                    self._fetch()
                    self._embed_waiting()
                wait_s = _LOOK_S
            except NervousError as error:
                _log.warning("Search by meaning is not ready. %s", error)
                wait_s = min(max(2 * wait_s, _LOOK_S), _SLOWEST_LOOK_S)

    def stop(self) -> None:
        self._stopping.set()
        with self._busy:
            pass

    def _embed_waiting(self) -> bool:
        """Returns whether the default model is wanted and cannot be loaded."""
        with self._busy:
            if self._stopping.is_set() or not (setting := setting_of(self._pods)):
                return False
            with self._pods.open("") as pod:
                if not pod.embedder:
                    return setting.digest == DEFAULT.digest
            if _count_waiting(self._pods):
                any(self._stopping.is_set() for _ in _batches(self._pods))
            return False

    def _fetch(self) -> None:
        files.require_libraries()
        from huggingface_hub.utils.tqdm import disable_progress_bars

        disable_progress_bars()
        files.fetch(DEFAULT.model)
        self._pods.model.retry_now()
