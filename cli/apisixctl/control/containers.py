"""The containers of `up` and `down`. Files are copied in, so no key is written to this disk."""

from __future__ import annotations

import hashlib
import io
import os
import re
import tarfile
import time
from contextlib import contextmanager, suppress
from importlib.metadata import requires
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import docker
import requests
from docker.errors import APIError, BuildError, DockerException, ImageNotFound

from apisix_system_one.gateways.apisix import overlay

from ..console import Failure, say
from ..documents import as_standalone, as_yaml, by_kind

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from docker.models.containers import Container

    from apisix_system_one.route.files import RouteObject

LABEL = "apisix-system-one.stack"
APISIX_USER = 636
START_SECONDS = 60

_OVERLAY = "/opt/system-one"
_SOCKETS = str(PurePosixPath(overlay.DEFAULT_SOCKET).parent)
_CACHE = "/var/cache/system-one"
_DOCKERFILE = f"""\
FROM python:3.12-slim
COPY requirements.txt /
RUN pip install --no-cache-dir -r /requirements.txt \\
    && useradd --system --uid {APISIX_USER} apisix \\
    && install -d -o apisix {_SOCKETS} {_CACHE}
COPY apisix_system_one /app/apisix_system_one
ENV PYTHONPATH=/app HF_HOME={_CACHE} APISIX_LISTEN_ADDRESS={overlay.DEFAULT_SOCKET}
USER {APISIX_USER}
ENTRYPOINT ["python", "-c", "from apisix_system_one.main import main; main()"]
"""


@contextmanager
def engine(instead: str) -> Iterator[docker.DockerClient]:
    try:
        client = docker.from_env()
        client.ping()
    except (DockerException, OSError):
        raise Failure(
            "no Docker engine answers. Start one (or set DOCKER_HOST), or serve the route without"
            f" one: {instead}"
        ) from None
    try:
        yield client
    except APIError as error:
        raise Failure(f"Docker: {error.explanation}") from None
    except BuildError as error:
        raise Failure(f"the runner's image did not build: {error.msg}") from None
    except (DockerException, OSError) as error:
        raise Failure(f"Docker stopped answering: {type(error).__name__}") from None
    finally:
        client.close()


def start(
    client: docker.DockerClient, name: str, objects: list[RouteObject], image: str, port: int
) -> None:
    """Replace the stack, once all that can fail beforehand has been done."""
    routes = as_standalone(by_kind((each.kind, each.value) for each in objects))
    variables = sorted(set(re.findall(r"\$(?i:env)://(\w+)", routes)))
    if unset := [each for each in variables if each not in os.environ]:
        raise Failure(f"the route refers to $ENV://{unset[0]}, which is not set")
    if re.search(r"://(localhost|127\.)", routes):
        say("warning: in a container, localhost is the container; try host.docker.internal")
    runner_image = _runner_image(client, with_local="provider: local" in routes)
    try:
        client.images.get(image)
    except ImageNotFound:
        say(f"Pulling {image}")
        client.images.pull(image)

    remove(client, name)
    labels, host = {LABEL: name}, {"host.docker.internal": "host-gateway"}
    sockets = f"{client.volumes.create(f'{name}-socket', labels=labels).name}:{_SOCKETS}"
    try:
        runner = client.containers.create(
            runner_image,
            name=f"{name}-runner",
            labels=labels,
            extra_hosts=host,
            volumes=[sockets, f"system-one-models:{_CACHE}"],
        )
        runner.start()
        apisix = client.containers.create(
            image,
            name=f"{name}-apisix",
            labels=labels,
            extra_hosts=host,
            volumes=[sockets],
            ports={"9080/tcp": ("127.0.0.1", port)},
            environment={"APISIX_STAND_ALONE": "true"} | {v: os.environ[v] for v in variables},
        )
        apisix.put_archive("/", _archive(_apisix_files(routes, variables)))
        apisix.start()
        _wait(runner, apisix, port)
    except BaseException:
        remove(client, name)
        raise


def remove(client: docker.DockerClient, name: str) -> list[str]:
    """Only what carries the stack's label. The downloaded models stay."""
    label, removed = f"{LABEL}={name}", []
    for container in client.containers.list(all=True, filters={"label": label}):
        container.remove(force=True)
        removed.append(str(container.name))
    for volume in client.volumes.list(filters={"label": label}):
        volume.remove()
    return removed


def _apisix_files(routes: str, variables: list[str]) -> dict[str, bytes]:
    config = overlay.apisix_config(_OVERLAY, overlay.DEFAULT_SOCKET)
    config["apisix"]["enable_admin"] = False
    config["deployment"] = {"role": "data_plane", "role_data_plane": {"config_provider": "yaml"}}
    if variables:
        config["nginx_config"] = {"envs": variables}
    return _files(overlay.folder(), _OVERLAY.lstrip("/")) | {
        "usr/local/apisix/conf/config.yaml": as_yaml(config).encode(),
        "usr/local/apisix/conf/apisix.yaml": routes.encode(),
    }


def _runner_image(client: docker.DockerClient, *, with_local: bool) -> str:
    """Built from the installed package, so that it is this very version."""
    declared = [each.partition(";") for each in requires("apisix-system-one") or ()]
    needed = [name for name, _, extra in declared if not extra or (with_local and "local" in extra)]
    context = _archive(
        _files(Path(overlay.__file__).parents[2], "apisix_system_one")
        | {"Dockerfile": _DOCKERFILE.encode(), "requirements.txt": "\n".join(needed).encode()}
    )
    tag = f"apisix-system-one-runner:{hashlib.sha256(context).hexdigest()[:12]}"
    try:
        client.images.get(tag)
    except ImageNotFound:
        say("Building the runner's image, which takes a minute or two")
        client.images.build(fileobj=io.BytesIO(context), custom_context=True, tag=tag, rm=True)
    return tag


def _files(folder: Path, under: str) -> dict[str, bytes]:
    found = sorted(file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {f"{under}/{file.relative_to(folder).as_posix()}": file.read_bytes() for file in found}


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.uid, entry.mode, entry.mtime = len(content), APISIX_USER, 0o644, 1
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _wait(runner: Container, apisix: Container, port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        for container in (runner, apisix):
            container.reload()
            if container.status in ("exited", "dead"):
                tail = container.logs(tail=10).decode(errors="replace")
                raise Failure(f"{container.name} stopped:\n{tail.strip()}")
        with suppress(requests.RequestException):
            requests.get(f"http://127.0.0.1:{port}/", timeout=2)
            if b"listening on" in runner.logs():
                return
        time.sleep(0.2)
    raise Failure(f"APISIX did not answer on port {port} within {START_SECONDS} s")
