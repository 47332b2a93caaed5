"""The two requests that the router answers itself: the model list, and feedback."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, ValidationError, model_validator

from ..plan import Reply
from ..policy.eligibility import permitted
from ..route.base import FieldError, Model, Name, problems

if TYPE_CHECKING:
    from ..route.router_conf import RouterConf
    from .decision_log import DecisionLog

AUTO = "auto"
MAX_FEEDBACK_BYTES = 4096


class _Feedback(Model):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]
    good: bool | None = None
    instance: Name | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.good is None and self.instance is None:
            raise FieldError((), "give good, or the instance that it should have been")
        return self


def list_models(conf: RouterConf, tier: str | None) -> Reply:
    pinnable = permitted(conf, tier) if conf.system_one_opts.pinning else ()
    names = dict.fromkeys([AUTO, *(instance.name for instance in pinnable)])
    data = [{"id": n, "object": "model", "created": 0, "owned_by": "system_one"} for n in names]
    return Reply(200, {"object": "list", "data": data})


def take_feedback(conf: RouterConf, log: DecisionLog | None, body: bytes, consumer: str) -> Reply:
    if not conf.system_one_opts.feedback:
        return Reply.error(404, "feedback_off", "This route does not have `feedback: true`.")
    if log is None:
        return Reply.error(503, "no_decision_log", "The router runs without --decision-log.")
    if len(body) > MAX_FEEDBACK_BYTES:
        return Reply.error(413, "too_large", f"Feedback has at most {MAX_FEEDBACK_BYTES} bytes.")
    try:
        feedback = _Feedback.model_validate_json(body)
    except ValidationError as error:
        return Reply.error(400, "invalid_feedback", "; ".join(map(str, problems(error))))
    if feedback.instance not in (None, *(instance.name for instance in conf.instances)):
        return Reply.error(400, "invalid_feedback", "instance: the route has no such instance")
    log.write(
        "feedback", {"route": conf.route, "consumer": consumer or None} | feedback.model_dump()
    )
    return Reply(202, {"id": feedback.id})
