"""Where a local model's files are: in a folder, in the download cache, or on the model hub."""

from __future__ import annotations

from pathlib import Path

from ..base import RankerError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
NEEDS_EXTRA = "the local ranker needs an extra: install apisix-system-one[local]"

TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_NEEDS = f"a model needs {TOKENIZER} and one of {', '.join(_WEIGHTS)}"


def weights_in(folder: Path) -> Path | None:
    """The fastest ONNX file of a folder that holds a whole model."""
    found = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    return found if (folder / TOKENIZER).is_file() else None


def fetch_model(name: str = DEFAULT_MODEL) -> Path:
    """The folder of the model `name`. It blocks, and raises RankerError.

    Only a model that is neither a folder nor cached is downloaded, with a progress bar on a
    terminal. So a model never changes under a route, and a restart needs no network.
    """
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
        cached = try_to_load_from_cache(name, TOKENIZER)
        if isinstance(cached, str) and weights_in(Path(cached).parent):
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


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    files = {each.rfilename for each in model_info(name, timeout=15).siblings or ()}
    weights = next((each for each in _WEIGHTS if each in files), None)
    if weights is None or TOKENIZER not in files:
        raise RankerError(f"{name} is not published as an ONNX model: {_NEEDS}")
    for file in (POOLING, weights):
        if file in files:
            hf_hub_download(name, file)
    return Path(hf_hub_download(name, TOKENIZER)).parent  # last: it marks the download as whole
