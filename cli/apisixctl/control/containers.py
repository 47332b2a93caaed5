"""The containers of `up` and `down`. Files are copied in, so no key is written to this disk."""

from __future__ import annotations

import hashlib
import io
import os
import re
import tarfile
import time
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import docker
import requests
from docker.errors import APIError, BuildError, DockerException, ImageNotFound

from apisix_system_one.gateways.apisix import overlay

from ..console import Failure, say
from ..documents import as_standalone, as_yaml, by_kind

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from docker.models.containers import Container

    from apisix_system_one.route.files import RouteObject

LABEL = "apisix-system-one.stack"
APISIX_USER = 636
START_SECONDS = 60

_OVERLAY = "/opt/system-one"
_SOCKETS = str(PurePosixPath(overlay.DEFAULT_SOCKET).parent)
_CACHE = "/var/cache/system-one"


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
    """Replace the stack. The old one is removed only after the images are ready."""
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
    context, extras = _archive(source_tree()), "local" * with_local
    tag = f"apisix-system-one-runner:{hashlib.sha256(context + extras.encode()).hexdigest()[:12]}"
    try:
        client.images.get(tag)
    except ImageNotFound:
        say("Building the runner's image, which takes a minute or two")
        client.images.build(
            fileobj=io.BytesIO(context),
            custom_context=True,
            buildargs={"EXTRAS": extras},
            tag=tag,
            rm=True,
        )
    return tag


def source_tree() -> dict[str, bytes]:
    """The Dockerfile's build context. Installed from a wheel, it is put together again."""
    package = Path(__file__).parents[1]
    is_wheel = (package / "source").is_dir()
    root = package.parent if is_wheel else package.parents[1]
    project = (package / "source" if is_wheel else root) / "pyproject.toml"
    wheel = tomllib.loads(project.read_text("utf-8"))["tool"]["hatch"]["build"]["targets"]["wheel"]
    places = {each: PurePosixPath(each).name for each in wheel["packages"]} | wheel["force-include"]
    tree: dict[str, bytes] = {}
    for source, installed in places.items():
        path = root / (installed if is_wheel else source)
        inner = [root / each for each in places.values() if each.startswith(f"{installed}/")]
        tree |= _files(path, source, inner) if path.is_dir() else {source: path.read_bytes()}
    return tree


def _files(folder: Path, under: str, but: Sequence[Path] = ()) -> dict[str, bytes]:
    found = sorted(
        file
        for file in folder.rglob("*")
        if file.is_file() and file.suffix != ".pyc" and not any(map(file.is_relative_to, but))
    )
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
