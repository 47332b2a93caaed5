"""The overlay's own logic under LuaJIT, where APISIX is absent. Only plumbing is stood in for."""

import json
from pathlib import Path

import pytest
from lupa import luajit21

OVERLAY = Path(__file__).parents[2] / "lua-overlay"


class Lua:
    """Strings cross as bytes, as they are in Lua."""

    def __init__(self):
        self.runtime = luajit21.LuaRuntime(encoding=None, unpack_returned_tuples=True)
        self.run(f'package.path = "{OVERLAY}/?.lua"')
        self.provide("apisix.core", {"json": {"encode": self.encode, "decode": self.decode}})

    def run(self, code, *arguments):
        return self.runtime.execute(code.encode(), *arguments)

    def require(self, name):
        return self.run("return (require(...))", f"system_one.{name}".encode())

    def provide(self, name, module):
        self.run(
            "local name, module = ...; package.loaded[name] = module", name.encode(), self(module)
        )

    def __call__(self, value):
        """To Lua."""
        if isinstance(value, dict):
            return self.runtime.table_from({self(k): self(v) for k, v in value.items()})
        if isinstance(value, list):
            return self.runtime.table_from([self(each) for each in value])
        return value.encode() if isinstance(value, str) else value

    def back(self, value):
        if luajit21.lua_type(value) != "table":
            return value.decode() if isinstance(value, bytes) else value
        if all(isinstance(key, int) for key in value):
            return [self.back(value[index + 1]) for index in range(len(value))]
        return {self.back(key): self.back(each) for key, each in value.items()}

    def encode(self, value):
        return json.dumps(self.back(value), ensure_ascii=False, separators=(",", ":")).encode()

    def decode(self, text):
        return self(json.loads(text))


@pytest.fixture
def lua():
    return Lua()
