"""The overlay's own logic under LuaJIT, where APISIX is absent. Only plumbing is stood in for."""

import base64
import json
import re
from pathlib import Path

import pytest
from lupa import luajit21

from apisix_system_one.plan import header_name

OVERLAY = Path(__file__).parents[2] / "lua-overlay"

CORE = """
local json, quote, decode_base64, find = ...
json.null, json.array_mt = newproxy(), {}
package.loaded.cjson = json
package.loaded["apisix.core"] = {json = json, table = {
    clone = function(original)
        local copy = {}
        for key, member in pairs(original) do copy[key] = member end
        return copy
    end,
    array_find = function(list, wanted)
        for i, member in ipairs(list) do
            if member == wanted then return i end
        end
    end,
    try_read_attr = function(found, ...)
        for _, name in ipairs({...}) do found = found and found[name] end
        return found
    end,
}}
ngx = {escape_uri = quote, decode_base64 = decode_base64, re = {find = find}}
return json.null, function(list) return setmetatable(list, json.array_mt) end, function(value)
    return value == json.null and "null" or getmetatable(value) == json.array_mt and "list"
end
"""


def quote(text):
    return header_name(text.decode()).encode()


def decode_base64(text):
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return None


def find(text, pattern, options, search):
    compiled = re.compile(pattern, re.DOTALL)
    found = (compiled.match if b"a" in options else compiled.search)(text, search[b"pos"] - 1)
    return found and (found.start() + 1, found.end())


class Lua:
    """Strings cross as bytes, as they are in Lua."""

    def __init__(self):
        self.runtime = luajit21.LuaRuntime(encoding=None, unpack_returned_tuples=True)
        self.run(f'package.path = "{OVERLAY}/?.lua"')
        codec = self({"encode": self.encode, "decode": self.decode})
        self.null, self.as_list, self.kind_of = self.run(CORE, codec, quote, decode_base64, find)

    def run(self, code, *arguments):
        return self.runtime.execute(code.encode(), *arguments)

    def require(self, name):
        return self.run("return (require(...))", f"system_one.{name}".encode())

    def provide(self, name, module):
        self.run(
            "local name, module = ...; package.loaded[name] = module", name.encode(), self(module)
        )

    def __call__(self, value):
        """To Lua, as cjson would decode it."""
        if value is None:
            return self.null
        if isinstance(value, dict):
            return self.runtime.table_from({self(k): self(v) for k, v in value.items()})
        if isinstance(value, list):
            return self.as_list(self.runtime.table_from([self(each) for each in value]))
        return value.encode() if isinstance(value, str) else value

    def back(self, value):
        if luajit21.lua_type(value) is None:
            return value.decode() if isinstance(value, bytes) else value
        if (kind := self.kind_of(value)) == b"null":
            return None
        if kind or len(value):
            return [self.back(value[index + 1]) for index in range(len(value))]
        return {self.back(key): self.back(each) for key, each in value.items()}

    def encode(self, value):
        return json.dumps(self.back(value), ensure_ascii=False, separators=(",", ":")).encode()

    def decode(self, text):
        return self(json.loads(text))


@pytest.fixture
def lua():
    return Lua()
