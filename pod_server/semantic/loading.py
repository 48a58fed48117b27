"""Load a home's model, or say why search is by words alone."""

import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from pod_server.semantic import files
from pod_server.semantic.files import Setting, Unavailable

if TYPE_CHECKING:
    from pod_server.semantic.model import Encoder
    from pod_server.semantic.vectors import Embedder

_RETRY_S = 5.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    embedder: "Embedder | None" = None
    problem: str | None = None


class Loader:
    """Loads once for each setting. After a failure it looks again, since another program may have fetched the model."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._setting: Setting | None = None
        self._retry_at_s = 0.0
        self.latest = Loaded()

    def load(self, stored: str | None) -> Loaded:
        setting = Setting.chosen(stored)
        with self._lock:
            if setting != self._setting or (self.latest.problem and time.monotonic() >= self._retry_at_s):
                before, self.latest = self.latest, self._load(setting) if setting else Loaded()
                self._setting, self._retry_at_s = setting, time.monotonic() + _RETRY_S
                if self.latest.problem not in (None, before.problem):
                    _log.info(self.latest.problem)
            return self.latest

    def retry_now(self) -> None:
        self._retry_at_s = 0.0

    def _load(self, setting: Setting) -> Loaded:
        try:
            encoder = open_encoder(files.find(self._home, setting))
        except NervousError as error:
            fix = " `nervous pod semantic enable` fetches it." if isinstance(error, Unavailable) else ""
            return Loaded(problem=f"Searching by words alone. {error}{fix}")
        from pod_server.semantic.vectors import Embedder

        return Loaded(Embedder(encoder, setting.unrelated_cosine))


def open_encoder(folder: Path) -> "Encoder":
    model, tokenizer = files.parts(folder)
    try:
        from pod_server.semantic.model import Encoder

        encoder = Encoder(model, tokenizer)
        encoder.encode("test")
    except Exception as error:  # onnxruntime's errors have no narrower class in common.
        raise NervousError(f"The model cannot be run as a sentence encoder: {one_line(str(error))}.") from None
    return encoder
