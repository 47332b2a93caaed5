"""Route files of the first release mean what they meant. routes.json has how it read them."""

import json
from pathlib import Path

import pytest

from apisix_system_one.route.files import load_route

FOLDER = Path(__file__).parents[1] / "released"
AS_READ = json.loads((FOLDER / "routes.json").read_text())


@pytest.mark.parametrize("name", AS_READ)
def test_a_released_route_file_opens_whole(name, monkeypatch):
    monkeypatch.delenv("OLLAMA_URL", raising=False)
    for provider in ("BLABLADOR", "OPENAI", "OPENROUTER"):
        monkeypatch.setenv(f"{provider}_API_KEY", "key")
    conf = load_route(FOLDER / "routes" / name).conf
    assert conf.model_dump(mode="json", exclude_defaults=True) == AS_READ[name]


@pytest.mark.parametrize(("written", "read"), [("'true'", True), ("off", False), ("strict",) * 2])
def test_pinning_is_still_a_boolean_as_people_write_one(written, read, tmp_path):
    text = (FOLDER / "routes/init-ollama.yaml").read_text().replace("pinning:", "x-pinning:")
    file = tmp_path / "route.yaml"
    file.write_text(text.replace("system_one_opts:", f"system_one_opts:\n    pinning: {written}"))
    assert load_route(file).conf.system_one_opts.pinning == read
