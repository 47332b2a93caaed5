"""Keeps the import paths that a release had. An old path gives the very module of the new one."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from types import ModuleType

MOVED = {
    "decision_log": "runtime.decision_log",
    "endpoints": "runtime.endpoints",
    "gateways.builtin.answer": "gateways.shared.answer",
    "gateways.builtin.body": "gateways.shared.body",
    "gateways.builtin.support": "gateways.shared.support",
    "gateways.upstream": "gateways.shared.upstream",
    "generate": "gateways.apisix.generate",
    "http_client": "network.http_client",
    "logs": "runtime.logs",
    "memory": "runtime.memory",
    "metrics": "runtime.metrics",
    "overlay": "gateways.apisix.overlay",
    "policy.grouping": "rankers.grouping",
    "recorder": "runtime.recorder",
    "redis_memory": "runtime.redis_memory",
    "retry_after": "network.retry_after",
    "services": "runtime.services",
    "settings": "runtime.settings",
    "walk": "gateways.shared.walk",
}


class OldPaths:
    """A finder and loader for `sys.meta_path`. Python asks it only for paths that have no file."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if _new_path(name) else None

    def create_module(self, spec: ModuleSpec) -> None:
        """The default module will do, since `exec_module` replaces it."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_new_path(module.__name__))

    def get_code(self, name: str) -> Any:
        """For `python -m OLD.PATH`."""
        run = f"__import__('runpy').run_module({_new_path(name)!r}, run_name='__main__')"
        return compile(run, name, "exec")


def _new_path(name: str) -> str:
    package, _, rest = name.partition(".")
    return f"{package}.{MOVED[rest]}" if package == __package__ and rest in MOVED else ""
