"""Which model a home uses, where its files are, and how they are fetched."""

import hashlib
import json
import os
import shutil
import tempfile
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line

OFF = "off"
VARIABLE = "NERVOUS_SEMANTIC"
_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_TOKENIZER_FILE = "tokenizer.json"
# Where a repository keeps its ONNX file, the smallest first.
_ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"


@dataclass(frozen=True)
class Setting:
    model: str
    digest: str
    unrelated_cosine: float
    enabled_at: str = ""
    folder: str | None = None  # Recorded, since a client starts its server without the variables that place the cache.

    @classmethod
    def chosen(cls, stored: str | None) -> "Setting | None":
        """The model of a home that has stored this, or None if it searches by words."""
        if stored is None:
            return None if os.environ.get(VARIABLE, "").strip().lower() == OFF else DEFAULT
        return None if stored == OFF else cls(**json.loads(stored))

    def to_text(self) -> str:
        return json.dumps(asdict(self))


DEFAULT = Setting("Xenova/all-MiniLM-L6-v2", "80f4ac48976a8863", 0.0369)


class Unavailable(NervousError):
    """The model's files are missing or damaged, which fetching them again would mend."""


def require_libraries() -> None:
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        raise NervousError(
            f"Search by meaning needs {', '.join(missing)}, which the install leaves out on a platform or a Python "
            "that they have no build for."
        )


def in_home(home: Home) -> Path:
    """Where the copies of models that came from a folder are kept, each named by its digest."""
    return home.root / "models"


def find(home: Home, setting: Setting) -> Path:
    """The folder that holds the model, whole. This uses no network."""
    require_libraries()
    folders = [in_home(home) / setting.digest, *([Path(setting.folder)] if setting.folder else [])]
    if whole := next((folder for folder in folders if digest(folder) == setting.digest), None):
        return whole
    if setting.digest == DEFAULT.digest and (cached := _cached_default()):
        if digest(cached) == setting.digest:
            return cached
        folders.append(cached)
    damaged = next(filter(Path.is_dir, folders), None)
    raise Unavailable(f"The model in {damaged} is damaged." if damaged else "The model has not been downloaded.")


def parts(folder: Path) -> tuple[Path, Path]:
    """The ONNX file and the tokenizer."""
    model = next((folder / name for name in _ONNX_FILES if (folder / name).is_file()), None)
    if not model or not (folder / _TOKENIZER_FILE).is_file():
        raise NervousError(f"{folder} must hold {_TOKENIZER_FILE} and one of: {', '.join(_ONNX_FILES)}.")
    return model, folder / _TOKENIZER_FILE


def digest(folder: Path) -> str | None:
    """None if the folder holds no model that can be read."""
    whole = hashlib.sha256()
    try:
        for path in parts(folder):
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except (OSError, NervousError):
        return None
    return whole.hexdigest()[:16]


def copy_into(home: Home, source: Path) -> Path:
    home.create()
    in_home(home).mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=in_home(home)) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir(mode=0o700)
        for path, name in zip(parts(source), (_ONNX_FILES[-1], _TOKENIZER_FILE), strict=True):
            shutil.copyfile(path, draft / name)
        folder = in_home(home) / str(digest(draft))
        shutil.rmtree(folder, ignore_errors=True)
        return draft.rename(folder)


def fetch(name: str, *, again: bool = False) -> Path:
    """Download a model into the Hugging Face cache, which every home shares. `again` replaces what is there."""
    from huggingface_hub import hf_hub_download, model_info

    try:
        # Asked first, since this fails at once without a network, where a download tries again for half a minute.
        about = model_info(name, timeout=15)
        listed = {each.rfilename for each in about.siblings or ()}
        revision, model = str(about.sha), next((each for each in _ONNX_FILES if each in listed), "")
        if name == DEFAULT.model:
            revision, model = _DEFAULT_REVISION, _ONNX_FILES[0]
        if not model:
            raise NervousError(f"It has no ONNX file ({', '.join(_ONNX_FILES)}).")
        hf_hub_download(name, model, revision=revision, force_download=again)
        folder = Path(hf_hub_download(name, _TOKENIZER_FILE, revision=revision, force_download=again)).parent
    except Exception as error:  # The Hub's client lets its HTTP library's errors through.
        cause = one_line(str(error.__cause__ or error), 300).rstrip(".")
        raise NervousError(f"Cannot download `{one_line(name, 100)}`: {cause}.") from None
    if name != DEFAULT.model or digest(folder) == DEFAULT.digest:
        return folder
    if again:
        raise NervousError(f"What was downloaded as `{name}` is not the model that this release expects.")
    return fetch(name, again=True)


def _cached_default() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(DEFAULT.model, _TOKENIZER_FILE, revision=_DEFAULT_REVISION)
    return Path(found).parent if isinstance(found, str) else None
