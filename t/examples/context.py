"""The Dockerfile's build context, as a client of Docker's classic builder sends it."""

import shutil
from pathlib import Path

from docker.utils.build import exclude_paths

ROOT = Path(__file__).parents[2]


def copy_build_context(folder):
    """Only its owner may read the copy, as after a clone under umask 077."""
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    for name in exclude_paths(str(ROOT), [line for line in lines if not line.startswith("#")]):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, folder / name).chmod(0o600)
    return folder
