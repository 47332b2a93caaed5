"""The two recipes of docs/contributing.md work, with no other file touched."""

import json
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

from t.processes import script

ROOT = Path(__file__).parents[1]


def test_a_ranker_and_a_step_as_the_page_adds_them(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.S)
    ranker, row, step = map(textwrap.dedent, blocks)
    package = shutil.copytree(ROOT / "plugin-runner", tmp_path / "copy") / "apisix_system_one"

    def add(file, before, text):
        source = (package / file).read_text()
        assert before in source
        (package / file).write_text(source.replace(before, text + before, 1))

    (package / "rankers/words.py").write_text(ranker)
    add("rankers/table.py", "    Kind(", f"{row.strip()},\n")
    add("route/options.py", "    retry_threshold: ", "    words: bool | None = None\n")
    (package / "policy/standby.py").write_text(step)
    add("policy/steps.py", "from .state ", "from .standby import Standby\n")
    add("policy/steps.py", "    Capabilities,", "    Standby,\n")

    instances = [
        {"name": name, "description": text, "provider": "openai", "weight": weight}
        for name, text, weight in (("a", "cats", 1), ("b", "dogs", 1), ("c", "big dogs", 0))
    ]
    block = {"balancer": {"algorithm": "system_one"}, "system_one_opts": {"words": True}}
    route, request = tmp_path / "route.json", tmp_path / "request.json"
    route.write_text(json.dumps({"ai-proxy-multi": block | {"instances": instances}}))
    asked = [{"role": "user", "content": "big dogs"}]
    request.write_text(json.dumps({"messages": asked, "tools": [{}]}))
    done = subprocess.run(
        [
            script("apisixctl"),
            "explain",
            route,
            "--body",
            request,
            "-o",
            "json",
        ],
        env=os.environ | {"PYTHONPATH": f"{package.parent}{os.pathsep}{ROOT / 'cli'}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["ranker"], found["plan"]) == ("words", ["b", "a"])
    assert "standby: dropped c" in found["steps"]
