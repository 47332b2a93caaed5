"""Downloads, from a stand-in for the hub's client that writes to a folder."""

from types import SimpleNamespace

import pytest

from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings import fetch_model

FILES = {
    "tokenizer.json": b"{}",
    "onnx/model.onnx": b"\x08location\x12\x0fmodel.onnx_data",
    "onnx/model.onnx_data": b"numbers",
    "model.safetensors": b"not needed",
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = SimpleNamespace(asked=[], broken=None)

    def download(name, file, revision):
        hub.asked.append((name, revision))
        if file == hub.broken:
            raise ConnectionError
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(FILES[file])
        return str(tmp_path / file)

    def cached(name, file, revision):
        return str(tmp_path / file) if (tmp_path / file).exists() else None

    info = SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in FILES])
    monkeypatch.setattr("huggingface_hub.model_info", lambda name, revision, timeout: info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cached)
    return hub


def test_multilingual_names_a_pinned_model(hub):
    fetch_model("multilingual")
    ((name, revision),) = set(hub.asked)
    assert (name.endswith("multilingual-MiniLM-L12-v2"), len(revision)) == (True, 40)


@pytest.mark.parametrize("broken", list(FILES)[:3])
def test_a_download_that_broke_off_is_finished(hub, broken):
    hub.broken = broken
    with pytest.raises(RankerError, match="cannot reach"):
        fetch_model("some/model")
    hub.broken = None
    folder = fetch_model("some/model")
    assert [name for name in FILES if (folder / name).exists()] == list(FILES)[:3]


def test_a_cached_model_without_its_data_file_is_not_whole(hub):
    data = fetch_model("some/model") / "onnx/model.onnx_data"
    data.unlink()
    fetch_model("some/model")
    assert data.exists()
    hub.asked.clear()
    fetch_model("some/model")
    assert hub.asked == []
