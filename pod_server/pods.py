"""The pods of one home: open one in a transaction, with its index current and the model loaded."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from nervous.common.errors import NervousError
from nervous.common.home import Home
from pod_server.memory.index import entries
from pod_server.memory.pod import LessonSearch, Pod, list_pods
from pod_server.semantic.loading import Loader
from pod_server.storage import settings
from pod_server.storage.database import Database

_DEFERRED_PATIENCE_S = 0.5
_CAUGHT_UP = 500
# A long job holds the write lock for this long at a time, and then leaves a gap in which other writers can take it.
_TURN_S, _GAP_S = 0.2, 0.02


class Pods:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.database = Database(home.pod_database)
        self.model = Loader(home)

    @contextmanager
    def open(
        self, user_id: str, *, write: bool = False, create: bool = False, lessons: LessonSearch | None = None
    ) -> Iterator[Pod]:
        while True:
            with self.database.transaction(write=write or create) as sql:
                stored = settings.read(sql)
                if settings.INDEX_IS_STALE not in stored:
                    model = self.model.load(stored.get(settings.SEMANTIC))
                    pod = Pod.open(sql, user_id, create=create)
                    yield replace(pod, embedder=model.embedder, model_problem=model.problem, lessons=lessons)
                    return
            self._rebuild_index()

    def write_deferred(self, pod: Pod) -> None:
        """Store what a read asked to remember, unless that would make it wait for another writer."""
        with suppress(NervousError), self.database.transaction(write=True, patience_s=_DEFERRED_PATIENCE_S) as sql:
            if (current := Pod.open(sql, pod.user_id)).exists:
                for statement, *parameters in pod.deferred:
                    current.run(statement, *parameters)

    def in_turns(self, user_id: str, steps: Iterable[Callable[[Pod], object]]) -> None:
        """Run many small steps on a pod in short transactions. They embed nothing: `embed_waiting` does that."""
        waiting = iter(steps)
        step = next(waiting, None)
        while step is not None:
            with self.open(user_id, write=True) as pod:
                if not pod.exists:
                    raise NervousError("The pod was deleted, or imported again, by another program meanwhile.")
                without_model, deadline = replace(pod, embedder=None), time.monotonic() + _TURN_S
                while step is not None and time.monotonic() < deadline:
                    step(without_model)
                    step = next(waiting, None)
            time.sleep(_GAP_S)

    def embed_waiting(self, user_id: str, count: int, patience_s: float | None = None) -> int:
        """Give vectors to some entries that lack one, and say how many. The model runs outside the write lock."""
        with self.open(user_id) as pod:
            embedder, waiting = pod.embedder, entries.without_vector(pod, count) if pod.embedder else {}
        if not embedder or not waiting:
            return 0
        vectors = {entry_id: embedder.embed(text) for entry_id, text in waiting.items()}
        with self.database.transaction(write=True, patience_s=patience_s) as sql:
            if self.model.load(settings.read(sql).get(settings.SEMANTIC)).embedder is embedder:
                entries.set_vectors(Pod.open(sql, user_id), vectors)
        return len(vectors)

    def catch_up(self, user_id: str) -> None:
        """Embed what was saved while no model was loaded, if there is little enough for a caller to wait."""
        with self.open(user_id) as pod:
            waiting = entries.count_without_vector(pod, _CAUGHT_UP + 1) if pod.embedder else 0
        if 0 < waiting <= _CAUGHT_UP:
            with suppress(NervousError):
                self.embed_waiting(user_id, waiting, _DEFERRED_PATIENCE_S)

    def erase_traces(self) -> None:
        """After a pod is deleted, clear its text from the database's files and its vectors from memory."""
        if embedder := self.model.latest.embedder:
            embedder.forget()
        self.database.scrub()

    def _rebuild_index(self) -> None:
        with self.database.transaction(write=True) as sql:
            if settings.INDEX_IS_STALE in settings.read(sql):
                for listed in list_pods(sql):
                    pod = Pod.open(sql, listed["user_id"])
                    for step in entries.indexing_steps(pod):
                        step(pod)
                settings.remove(sql, settings.INDEX_IS_STALE)
