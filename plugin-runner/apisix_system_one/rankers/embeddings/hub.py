"""Where a local model's files are: in a folder, in the download cache, or on the model hub."""

from __future__ import annotations

import re
from pathlib import Path

from ..base import RankerError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NEEDS_EXTRA = (
    "the local ranker needs the `local` extra: run pip install '.[local]' in a clone of the project"
)

_REVISIONS = {
    DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",  # as sentence-transformers names it; it runs on any CPU
    "onnx/model.onnx",
    "model.onnx",
)
_LARGEST_BARE_GRAPH = 8 * 1024 * 1024
_NEEDS = f"a model needs {TOKENIZER} and one of {', '.join(_WEIGHTS)}"


def model_name(configured: str | None) -> str:
    """The hub name or folder that a route's `embeddings.model` stands for."""
    return MULTILINGUAL_MODEL if configured == "multilingual" else configured or DEFAULT_MODEL


def weights_in(folder: Path) -> Path | None:
    """The fastest ONNX file of a folder that holds a whole model."""
    found = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    return found if (folder / TOKENIZER).is_file() else None


def fetch_model(name: str = DEFAULT_MODEL) -> Path:
    """The folder of the model `name`. It blocks, and raises RankerError.

    Only a model that is neither a folder nor cached is downloaded, with a progress bar on a
    terminal. So a model never changes under a route, and a restart needs no network.
    """
    name = model_name(name)
    folder = Path(name).expanduser()
    if folder.is_dir():
        if weights_in(folder) is None:
            raise RankerError(f"the folder {name} holds no model: {_NEEDS}")
        return folder
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise RankerError(f"embeddings.model: there is no folder {name}")
    try:
        from huggingface_hub import errors, try_to_load_from_cache
    except ImportError:
        raise RankerError(NEEDS_EXTRA) from None
    try:
        cached = try_to_load_from_cache(name, TOKENIZER, revision=_REVISIONS.get(name))
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        return _download(name)
    except errors.HFValidationError:
        raise RankerError(f"embeddings.model: {name!r} is no folder and no model's name") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        hint = "check the name, or set HF_TOKEN" if status in (401, 403, 404) else "try again later"
        raise RankerError(f"the model hub answered {status} for {name}: {hint}") from None
    except RankerError:
        raise
    except Exception as error:  # the hub's client passes on those of its HTTP library
        if isinstance(error, OSError) and error.strerror:
            message = f"cannot store {name}: {error.strerror}. HF_HOME sets the folder"
            raise RankerError(message) from None
        raise RankerError(
            f"cannot reach the model hub to download {name} ({type(error).__name__}). Check the "
            "network, HTTPS_PROXY and HF_HUB_OFFLINE, set HF_ENDPOINT to a mirror, or set "
            "embeddings.model to a folder that holds the model"
        ) from None


def _is_whole(folder: Path) -> bool:
    """A download can have been cut short, or made by a program that took only some files."""
    weights = weights_in(folder)
    if weights is None:
        return False
    # A large model keeps its numbers in further files, which the graph names.
    with weights.open("rb") as file:
        graph = file.read(_LARGEST_BARE_GRAPH)
    named = re.findall(re.escape(weights.name.encode()) + rb"[_.]data(?:_\d+)?", graph)
    return all(weights.with_name(name.decode()).is_file() for name in set(named))


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    revision = _REVISIONS.get(name)
    listed = model_info(name, revision=revision, timeout=15).siblings or ()
    files = {each.rfilename for each in listed}
    weights = next((each for each in _WEIGHTS if each in files), None)
    if weights is None or TOKENIZER not in files:
        raise RankerError(f"{name} is not published as an ONNX model: {_NEEDS}")
    data = sorted(each for each in files if each.startswith((f"{weights}_data", f"{weights}.data")))
    # Each file appears only when it is whole, and the two that mark a model come last.
    for file in (POOLING, *data, weights):
        if file in files:
            hf_hub_download(name, file, revision=revision)
    return Path(hf_hub_download(name, TOKENIZER, revision=revision)).parent
