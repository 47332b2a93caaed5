"""`system_one_opts`: how a route ranks, and what it does with the ranking."""

from __future__ import annotations

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from ..rankers.table import kinds_of
from .base import (
    Description,
    Examples,
    FieldError,
    FieldPath,
    Model,
    Name,
    Names,
    Probability,
    Url,
    Variable,
)
from .quality import DEFAULT_KEEP_QUALITY, Learned
from .rules import Rule

Text = Annotated[str, Field(min_length=1)]
Cost = Annotated[float, Field(ge=0)]
Milliseconds = Annotated[int, Field(ge=1, le=600_000)]


class Auth(Model):
    header: dict[str, str] = Field(default={}, repr=False)
    """Headers to send. Encrypted at rest."""
    query: dict[str, str] = Field(default={}, repr=False)
    """Query parameters to send. Encrypted at rest."""


class Embeddings(Model):
    provider: Literal["local", "openai", "azure-openai"]
    model: Text | None = None
    """The provider's model. For `local`, a Hugging Face name or a folder."""
    endpoint: Url | None = None
    """Optional for `openai`. For `azure-openai`, the deployment's full URL with `api-version`."""
    auth: Auth | None = None
    timeout: Milliseconds | None = None
    """Milliseconds for one call to the provider."""
    ssl_verify: bool | None = None
    """Overrides the route's `ssl_verify` for this provider."""
    temperature: Annotated[float, Field(gt=0, le=100)] = 1
    """Above 1 flattens the probabilities, below 1 sharpens them."""

    @property
    def identity(self) -> str:
        """For `quality.embeddings`."""
        return f"{self.provider}:{self.model}" if self.model else self.provider

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        if self.provider == "local":
            for field in ("endpoint", "auth"):
                if getattr(self, field) is not None:
                    raise FieldError((field,), "does not apply to the local provider")
        elif self.provider == "openai":
            if self.model is None:
                raise FieldError(("model",), "is required for the openai provider")
        elif not urlsplit(self.endpoint or "").path.strip("/"):
            raise FieldError(("endpoint",), "must be the deployment's full URL for azure-openai")
        return self


class Group(Model):
    description: Description
    """What the group's instances have in common."""
    instances: Names
    instructions: Description | None = None
    """The question that tells the group's instances apart."""


class Tier(Model):
    instances: Names
    """The only instances that the tier's callers may use."""
    cost_preference: Probability | None = None
    keep_quality: Probability | None = None
    max_cost: Cost | None = None
    max_latency: Milliseconds | None = None


class RankerOptions(Model):
    """The options that a route and its variants share."""

    endpoint: Url | None = None
    """The System One API. With no path it gets `/v1/systemone`."""
    model: Text | None = None
    """The System One model."""
    auth: Auth | None = None
    instructions: Description | None = None
    """The wording of the question."""
    embeddings: Embeddings | None = None
    """Rank by embeddings. With `endpoint` too, they decide when they are sure."""
    retry_threshold: Probability | None = None
    """Least probability for a retry. Defaults to `threshold`."""
    quality: Learned | None = None
    """Rank by expected quality and cost, as `apisixctl tune --keep-quality` learned them."""
    keep_quality: Probability | None = None
    """With `quality`, the share of the best instance's quality to keep. Defaults to 0.99."""

    @model_validator(mode="after")
    def _system_one_is_whole(self) -> Self:
        if self.endpoint is not None and self.model is None:
            raise FieldError(("model",), "is required with endpoint")
        if self.endpoint is None and self.auth is not None:
            raise FieldError(("auth",), "needs endpoint")
        return self


class Variant(RankerOptions):
    """Another policy. `endpoint` or `embeddings` here replaces the route's whole ranker."""

    name: Name
    share: Probability | None = None
    """The share of conversations, from 0 to 1. A shadow defaults to all of them."""
    shadow: bool = False
    """Decide and log, but never serve."""
    descriptions: dict[Name, Description] = Field(default={})
    """Other descriptions, by instance."""
    examples: dict[Name, Examples] = Field(default={})
    """Other examples, by instance."""
    threshold: Probability | None = None
    hybrid_threshold: Probability | None = None
    cost_preference: Probability | None = None

    @model_validator(mode="after")
    def _has_traffic(self) -> Self:
        if self.share is None and not self.shadow:
            raise FieldError(("share",), "is required unless shadow is true")
        return self


class Options(RankerOptions):
    threshold: Probability = 0
    """Least probability for a pick."""
    hybrid_threshold: Probability = 0.8
    """In a hybrid, the probability from which the embeddings decide alone."""
    fallback: Name | None = None
    """Takes what nothing else fits. Defaults to the first instance."""
    timeout: Annotated[int, Field(ge=10, le=60_000)] = 3000
    """Milliseconds for the whole decision, as the gateway sees it."""
    ssl_verify: bool = True
    debugging: bool = False
    """Add the X-AI-System-One-* headers to responses."""
    pinning: bool | Literal["strict"] = False
    """Let a client pick an instance by giving its name as `model`. `strict` serves no other."""
    affinity: Literal["turn", "agents", "conversation"] = "turn"
    """What stays on its instance: one turn, a conversation that has tools, or every one."""
    first_token_timeout: Milliseconds | None = None
    """Milliseconds after which a stream that has sent no token counts as failed."""
    cooldown: Annotated[int, Field(ge=0, le=3600)] = 30
    """Seconds for which an instance that keeps failing stands last. 0 turns that off."""
    rules: Annotated[list[Rule], Field(max_length=64)] = Field(default=[])
    feedback: bool = False
    """Accept feedback on decisions at `/v1/feedback`."""
    cache_ttl: Annotated[int, Field(ge=0, le=86_400)] = 300
    """Seconds for which a text's ranking is reused. 0 turns the cache off."""
    max_prompt_chars: Annotated[int, Field(ge=64, le=32_000)] = 2000
    """The most text that is ranked. A longer one keeps its start and its end."""
    include_system: bool = False
    """Rank the system text along with the question."""
    include_assistant: bool = False
    """Rank a bare "yes" with the end of what the assistant offered."""
    ignore_tags: Annotated[
        list[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.:-]{0,63}$")]],
        Field(max_length=32),
    ] = Field(default=["system-reminder"])
    """Blocks in these tags are not the user's own words, and are not ranked."""
    groups: dict[Name, Group] = Field(default={})
    """Described groups of instances, ranked as a hierarchy."""
    cost_preference: Probability = 0
    """How much probability to give up for a free instance in place of the dearest."""
    max_cost: Cost | None = None
    """Drop instances on which the request's estimated cost is higher."""
    max_latency: Milliseconds | None = None
    """Move instances down the plan while their time to first token is higher."""
    top_k: Annotated[int, Field(ge=1, le=255)] = 1
    """Draw the first pick among this many of the best."""
    tier_variable: Variable | None = None
    """The gateway variable that holds the caller's tier."""
    default_tier: Name | None = None
    """The tier of callers whose own is missing or unknown."""
    tiers: dict[Name, Tier] = Field(default={})
    variants: Annotated[list[Variant], Field(max_length=8)] = Field(default=[])

    def share_to_keep(self, tier: str | None) -> float:
        own = self.tiers[tier].keep_quality if tier in self.tiers else None
        return next(
            each for each in (own, self.keep_quality, DEFAULT_KEEP_QUALITY) if each is not None
        )

    @model_validator(mode="after")
    def _quality_has_its_model(self) -> Self:
        policies: dict[FieldPath, RankerOptions] = {(): self}
        policies |= {("variants", index): each for index, each in enumerate(self.variants)}
        for path, policy in policies.items():
            embeddings = policy.embeddings or self.embeddings
            if policy.quality is None:
                if policy.keep_quality is not None and (not self.quality or kinds_of(policy)):
                    raise FieldError((*path, "keep_quality"), "needs quality")
            elif embeddings is None:
                raise FieldError((*path, "quality"), "needs embeddings")
            elif policy.quality.embeddings != embeddings.identity:
                message = "was learned with another embedding model; run `apisixctl tune` again"
                raise FieldError((*path, "quality"), message)
        for name, tier in self.tiers.items():
            if tier.keep_quality is not None and not any(p.quality for p in policies.values()):
                raise FieldError(("tiers", name, "keep_quality"), "needs quality")
        return self

    @model_validator(mode="after")
    def _has_a_ranker(self) -> Self:
        if not kinds_of(self):
            raise FieldError((), "needs a ranker: set endpoint, embeddings or both")
        if self.endpoint is None and self.model is not None:
            raise FieldError(("model",), "needs endpoint; did you mean embeddings.model?")
        return self

    @model_validator(mode="after")
    def _tiers_are_whole(self) -> Self:
        for field in ("tier_variable", "default_tier"):
            if self.tiers and getattr(self, field) is None:
                raise FieldError((field,), "is required with tiers")
            if not self.tiers and getattr(self, field) is not None:
                raise FieldError((field,), "needs tiers")
        if self.tiers and self.default_tier not in self.tiers:
            raise FieldError(("default_tier",), f"names unknown tier {self.default_tier!r}")
        return self

    @model_validator(mode="after")
    def _rules_have_their_own_names(self) -> Self:
        names = [rule.name for rule in self.rules]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise FieldError(("rules", index, "name"), f"{name!r} is taken")
        return self

    @model_validator(mode="after")
    def _variants_agree(self) -> Self:
        names = {"default"}  # the route's own policy, in logs and metrics
        served = 0.0
        for index, variant in enumerate(self.variants):
            if variant.name in names:
                raise FieldError(("variants", index, "name"), f"{variant.name!r} is taken")
            names.add(variant.name)
            served += 0 if variant.shadow else variant.share or 0
            if served > 1 + 1e-9:
                raise FieldError(("variants", index, "share"), "takes the shares above 1 (100%)")
            inherits_endpoint = self.endpoint is not None and variant.embeddings is None
            if variant.model is not None and variant.endpoint is None and not inherits_endpoint:
                raise FieldError(("variants", index, "model"), "needs endpoint")
        return self
