"""The part of a route that the router sees. It holds no instance's address or key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from .base import Description, Examples, FieldError, Model, Name, Probability, did_you_mean
from .options import Cost, Options

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .base import FieldPath

# APISIX's names for the protocols that a client can speak.
CHAT = "openai-chat"
RESPONSES = "openai-responses"
MESSAGES = "anthropic-messages"

AUTO = "auto"  # the `model` with which a client asks to be routed

MAX_OPTIONS = 255  # in one System One question


class Capabilities(Model):
    """An undeclared capability excludes nothing."""

    context_window: Annotated[int, Field(ge=1)] | None = None
    """Tokens of request and output together."""
    max_output_tokens: Annotated[int, Field(ge=1)] | None = None
    """A larger output allowance is lowered to this."""
    vision: bool | None = None
    tools: bool | None = None


class Price(Model):
    input: Cost
    """Per million input tokens."""
    output: Cost
    """Per million output tokens."""
    cached_input: Cost | None = None
    """Per million input tokens that are read from the provider's cache. Defaults to `input`."""
    cache_write: Cost | None = None
    """Per million input tokens that are written to the provider's cache. Defaults to `input`."""


class Parameters(Model):
    """Changes to the top-level fields that a client sends, made afresh for each attempt."""

    drop: Annotated[list[Name], Field(max_length=64)] = Field(default=[])
    rename: dict[Name, Name] = Field(default={})


class Routable(Model):
    """The fields of an instance that routing depends on."""

    name: Name
    description: Description
    """One plain sentence on the prompts that the instance should get."""
    examples: Examples | None = None
    """Prompts that it should get, for ranking by embeddings."""
    threshold: Probability | None = None
    """Overrides the route's `threshold`."""
    weight: Annotated[int, Field(ge=0)] = 1
    """Its share among replicas, and in a `top_k` draw."""
    capabilities: Capabilities = Capabilities()
    price: Price | None = None
    aliases: Annotated[list[Name], Field(max_length=64)] = Field(default=[])
    """More names to pin it by. Replicas can share one."""
    parameters: Parameters = Parameters()


class RouterInstance(Routable):
    protocols: list[str] | None = None
    """The client protocols that this gateway can send to it; None for all."""
    max_tokens: int | None = None
    """The output allowance that the gateway forces on its requests."""


class RouterConf(Model):
    route: str
    """The route's id. It keeps memory, logs and metrics apart."""
    system_one_opts: Options
    instances: Annotated[list[RouterInstance], Field(min_length=1)]

    @property
    def fallback(self) -> str:
        return self.system_one_opts.fallback or self.instances[0].name

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        check_consistency(self.system_one_opts, self.instances)
        return self


def check_consistency(options: Options, instances: Sequence[Routable]) -> None:
    """Raise FieldError where the options and the instances contradict each other."""
    names: set[str] = set()
    for index, instance in enumerate(instances):
        if instance.name in names:
            raise FieldError(("instances", index, "name"), f"duplicate name {instance.name!r}")
        if not instance.description.strip():
            raise FieldError(("instances", index, "description"), "is blank")
        names.add(instance.name)
    for index, instance in enumerate(instances):
        for place, alias in enumerate(instance.aliases):
            if alias == AUTO or (alias in names and alias != instance.name):
                raise FieldError(("instances", index, "aliases", place), f"{alias!r} is taken")
    for path, name in _references(options):
        if name not in names:
            message = f"names unknown instance {name!r}{did_you_mean(name, names)}"
            raise FieldError(("system_one_opts", *path), message)
    _check_groups(options, instances)
    _check_prices(options, instances)
    _check_graded(options, instances)


def _references(options: Options) -> Iterator[tuple[FieldPath, str]]:
    if options.fallback is not None:
        yield ("fallback",), options.fallback
    for field, holders in (("groups", options.groups), ("tiers", options.tiers)):
        for key, holder in holders.items():
            for index, name in enumerate(holder.instances):
                yield (field, key, "instances", index), name
    for index, rule in enumerate(options.rules):
        for place, name in enumerate(rule.only or ()):
            yield ("rules", index, "only", place), name
        if rule.prefer is not None:
            yield ("rules", index, "prefer"), rule.prefer
    for index, variant in enumerate(options.variants):
        for field, named in (
            ("descriptions", variant.descriptions),
            ("examples", variant.examples),
        ):
            for name in named:
                yield ("variants", index, field, name), name


def _check_groups(options: Options, instances: Sequence[Routable]) -> None:
    grouped: set[str] = set()
    for key, group in options.groups.items():
        for index, name in enumerate(group.instances):
            if name in grouped:
                path = ("system_one_opts", "groups", key, "instances", index)
                raise FieldError(path, f"{name!r} is in a group already")
            grouped.add(name)
    loose = [instance for instance in instances if instance.name not in grouped]
    for instance in loose:
        if instance.name in options.groups:
            message = "has the name of an instance that is in no group"
            raise FieldError(("system_one_opts", "groups", instance.name), message)
    top_level = len(options.groups) + len({instance.description for instance in loose})
    if options.endpoint is not None and top_level > MAX_OPTIONS:
        message = f"System One takes at most {MAX_OPTIONS} options; put instances in groups"
        raise FieldError(("instances",), message)


def _check_prices(options: Options, instances: Sequence[Routable]) -> None:
    weighed: set[str] = set()
    for tier in options.tiers.values():
        if tier.cost_preference or tier.max_cost is not None:
            weighed.update(tier.instances)
    everywhere = (
        options.cost_preference
        or options.max_cost is not None
        or any(variant.cost_preference for variant in options.variants)
    )
    for index, instance in enumerate(instances):
        if instance.price is None and (everywhere or instance.name in weighed):
            message = "is required with cost_preference or max_cost"
            raise FieldError(("instances", index, "price"), message)


def _check_graded(options: Options, instances: Sequence[Routable]) -> None:
    """A graded instance may have been removed since, and others may have been added."""
    paths = [(), *(("variants", index) for index in range(len(options.variants)))]
    for path, policy in zip(paths, [options, *options.variants], strict=True):
        if policy.quality is None:
            continue
        graded = {each.name for each in policy.quality.instances}
        if graded.isdisjoint(each.name for each in instances):
            message = "names none of the route's instances"
            raise FieldError(("system_one_opts", *path, "quality", "instances"), message)
        for index, instance in enumerate(instances):
            if instance.price is None and instance.name in graded:
                raise FieldError(("instances", index, "price"), "is required with quality")
