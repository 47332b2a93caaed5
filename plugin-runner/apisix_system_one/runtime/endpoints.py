"""The requests that the router answers itself: the model list, token counts, and feedback."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from ..conversation import UnreadableBody, read_conversation
from ..plan import Reply, Request
from ..policy.eligibility import permitted
from ..policy.pinning import UNKNOWN_MODEL, pins
from ..policy.rules import unread_verdict
from ..route.base import FieldError, Model, Name, problems
from ..route.router_conf import AUTO

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from ..route.router_conf import RouterConf, RouterInstance
    from .decision_log import DecisionLog

_BY_VARIABLE = {"variable", "equals"}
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


def list_models(
    conf: RouterConf,
    tier: str | None,
    variables: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Reply:
    """What the caller may ask for; or, given a `name`, that one entry."""
    by_variable = [
        rule for rule in conf.system_one_opts.rules if rule.when.model_fields_set == _BY_VARIABLE
    ]
    verdict = unread_verdict(by_variable, variables or {})
    usable = {each.name: each for each in permitted(conf, tier) if verdict.allows(each.name)}
    models = {AUTO: [*usable.values()]}
    for model, pin in pins(conf).items():
        if instances := [usable[each] for each in pin.own if each in usable]:
            models[model] = instances
    if name is None:
        data = [_entry(*model) for model in models.items()]
        return Reply(200, {"object": "list", "data": data})
    return Reply(200, _entry(name, models[name])) if name in models else UNKNOWN_MODEL


def _entry(name: str, instances: Sequence[RouterInstance]) -> dict[str, Any]:
    """A limit is the largest among the instances, and is left out unless all declare it."""
    entry: dict[str, Any] = {"id": name, "object": "model", "created": 0, "owned_by": "system_one"}
    for limit in ("context_window", "max_output_tokens"):
        declared = [getattr(each.capabilities, limit) for each in instances]
        if declared and all(declared):
            entry[limit] = max(declared)
    return entry


def count_tokens(conf: RouterConf, request: Request) -> Reply:
    """The estimate that `context_window` is checked against. No instance sees the text."""
    try:
        conversation = read_conversation(request, conf.system_one_opts, count_tokens=True)
    except UnreadableBody as error:
        return Reply.error(400, "invalid_json", str(error))
    return Reply(200, {"input_tokens": conversation.input_tokens})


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
