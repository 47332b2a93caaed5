"""A client of the runner that is built on the protocol's own library, as APISIX's is."""

import hashlib
import json
import socket

import flatbuffers
from A6 import TextEntry
from A6.Err import Resp as ErrorReply
from A6.HTTPReqCall import Req as Call
from A6.HTTPReqCall import Resp as CallReply
from A6.HTTPReqCall import Stop
from A6.PrepareConf import Req as Conf
from A6.PrepareConf import Resp as ConfReply


def _message(kind, table, add_entries, name, value, **fields):
    builder = flatbuffers.Builder(0)
    name, value = builder.CreateString(name), builder.CreateString(value)
    TextEntry.Start(builder)
    TextEntry.AddName(builder, name)
    TextEntry.AddValue(builder, value)
    entry = TextEntry.End(builder)
    builder.StartVector(4, 1, 4)
    builder.PrependUOffsetTRelative(entry)
    entries = builder.EndVector()
    table.Start(builder)
    add_entries(builder, entries)
    for field, number in fields.items():
        getattr(table, f"Add{field}")(builder, number)
    builder.Finish(table.End(builder))
    data = bytes(builder.Output())
    return bytes([kind]) + len(data).to_bytes(3) + data


def conf_frame(conf, name="system-one"):
    return _message(1, Conf, Conf.AddConf, name, json.dumps(conf))


def call_frame(conf, body, id=1, token=1):
    digest = hashlib.md5(json.dumps(conf).encode()).hexdigest()
    head = json.dumps({"conf": digest, "kind": "plan", "protocol": "openai-chat"})
    call = f"{head}\n{json.dumps(body, ensure_ascii=False)}"
    return _message(2, Call, Call.AddArgs, "call", call, Id=id, ConfToken=token)


class Peer:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(path))
        self._replies = self.socket.makefile("rb")

    def send(self, frame):
        self.socket.sendall(frame)
        return self.receive()

    def receive(self):
        """("error", code), ("token", token) or (the call's id, its answer)."""
        header = self._replies.read(4)
        data = self._replies.read(int.from_bytes(header[1:]))
        if header[0] == 0:
            return "error", ErrorReply.Resp.GetRootAs(data).Code()
        if header[0] == 1:
            return "token", ConfReply.Resp.GetRootAs(data).ConfToken()
        reply, stop = CallReply.Resp.GetRootAs(data), Stop.Stop()
        stop.Init(reply.Action().Bytes, reply.Action().Pos)
        return reply.Id(), json.loads(stop.BodyAsNumpy().tobytes())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._replies.close()
        self.socket.close()
