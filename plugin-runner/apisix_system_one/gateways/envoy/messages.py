"""ext_proc's messages, to and from plain values. Only this and `server.py` know protobuf."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson
from envoy.config.core.v3.base_pb2 import HeaderValueOption
from envoy.extensions.filters.http.ext_proc.v3.processing_mode_pb2 import ProcessingMode
from envoy.service.accesslog.v3.als_pb2 import StreamAccessLogsResponse
from envoy.service.ext_proc.v3.external_processor_pb2 import ProcessingResponse
from google.protobuf.json_format import MessageToDict

from .contract import NAMESPACE, ROUTE_HEADER

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...plan import Reply

Message = Any  # xds-protos has no type information

_BODY_MODES = {number: name for name, number in ProcessingMode.BodySendMode.items()}


def headers(part: Message) -> dict[str, str]:
    """A header that comes several times has its values joined, as Envoy's matchers see it."""
    found: dict[str, str] = {}
    for header in part.headers.headers:
        value = header.raw_value.decode(errors="replace") or header.value
        found[header.key] = f"{found[header.key]},{value}" if header.key in found else value
    return found


def is_readable(response_headers: Mapping[str, str]) -> bool:
    """A compressed answer goes to the client as it is, and the service does not read it."""
    return response_headers.get("content-encoding", "identity").lower() == "identity"


def metadata(request: Message) -> dict[str, Any]:
    """Empty unless a rendered bootstrap is calling."""
    return _ours(request.metadata_context)


def logged(batch: Message) -> list[dict[str, Any]]:
    """The same for each request in a message of the access log."""
    return [_ours(entry.common_properties.metadata) for entry in batch.http_logs.log_entry]


def logs_taken() -> Message:
    return StreamAccessLogsResponse()


def _ours(everyones: Message) -> dict[str, Any]:
    namespaces = everyones.filter_metadata
    return MessageToDict(namespaces[NAMESPACE]) if NAMESPACE in namespaces else {}


def judging(request: Message) -> dict[str, Any] | None:
    """For a call's first message: the terms, if the call is about one attempt's answer."""
    return metadata(request).get("judge") if request.HasField("response_headers") else None


def body_modes(request: Message) -> tuple[str, str] | None:
    """Of the request and the response. Envoy says them in a stream's first message only."""
    if not request.HasField("protocol_config"):
        return None
    config = request.protocol_config
    asked, answered = config.request_body_mode, config.response_body_mode
    return _BODY_MODES.get(asked, str(asked)), _BODY_MODES.get(answered, str(answered))


def unchanged(kind: str) -> Message:
    """`kind` is the field of the message that this answers."""
    return ProcessingResponse(**{kind: {}})


def unrouted() -> Message:
    """Drops the client's own routing header, and the route that it may have matched."""
    change = {"header_mutation": {"remove_headers": [ROUTE_HEADER]}, "clear_route_cache": True}
    return ProcessingResponse(request_headers={"response": change})


def located(instance: str) -> Message:
    """Routes a request that has no body."""
    change = {"header_mutation": _setting({ROUTE_HEADER: instance}), "clear_route_cache": True}
    return ProcessingResponse(request_headers={"response": change})


def routed(instance: str, body: bytes) -> Message:
    mutation = _setting({ROUTE_HEADER: instance, "content-length": str(len(body))})
    mutation["remove_headers"] = ["transfer-encoding"]
    change = {"header_mutation": mutation, "body_mutation": {"body": body}}
    return ProcessingResponse(request_body={"response": change | {"clear_route_cache": True}})


def planned(plan: Mapping[str, Any], kind: str = "request_body") -> Message:
    response = unchanged(kind)
    response.dynamic_metadata.update({NAMESPACE: {"plan": plan}})
    return response


def answered(added: Mapping[str, str], *, watch_body: bool) -> Message:
    change = {"header_mutation": _setting(added)}
    response = ProcessingResponse(response_headers={"response": change})
    if watch_body:
        response.mode_override.response_body_mode = ProcessingMode.STREAMED
    return response


def immediate(reply: Reply, added: Mapping[str, str] | None = None) -> Message:
    sent = {"content-type": "application/json", **(added or {})}
    return replaced(reply.status, sent, orjson.dumps(reply.body))


def replaced(status: int, sent: Mapping[str, str], body: bytes) -> Message:
    return ProcessingResponse(
        immediate_response={"status": {"code": status}, "headers": _setting(sent), "body": body}
    )


def _setting(values: Mapping[str, str]) -> dict[str, Any]:
    return {
        "set_headers": [
            {
                "header": {"key": name.lower(), "raw_value": value.encode()},
                "append_action": HeaderValueOption.OVERWRITE_IF_EXISTS_OR_ADD,
            }
            for name, value in values.items()
        ]
    }
