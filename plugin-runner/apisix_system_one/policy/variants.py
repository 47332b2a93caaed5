"""A route's variants: the configuration of each, and the conversations that each gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..rankers.table import KINDS, kinds_of
from .draw import uniform

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..route.options import Variant
    from ..route.router_conf import RouterConf

DEFAULT = "default"  # the route's own policy

_RANKER = [field for kind in KINDS for field in kind.fields]
_SETTINGS = (
    "model",
    "instructions",
    "threshold",
    "retry_threshold",
    "hybrid_threshold",
    "cost_preference",
    "keep_quality",
)


def variant_conf(conf: RouterConf, variant: Variant) -> RouterConf:
    """The route as the variant has it. Tiers and capabilities are never a variant's to change."""
    changes = {name: value for name in _SETTINGS if (value := getattr(variant, name)) is not None}
    if kinds := kinds_of(variant):
        # All or nothing, so that the route's key cannot go to the variant's endpoint.
        changes |= {name: getattr(variant, name) for name in _RANKER}
        for name in (name for kind in kinds for name in kind.wording):
            changes[name] = getattr(variant, name) or getattr(conf.system_one_opts, name)
    instances = [
        instance.model_copy(
            update={
                "description": variant.descriptions.get(instance.name, instance.description),
                "examples": variant.examples.get(instance.name, instance.examples),
            }
        )
        for instance in conf.instances
    ]
    options = conf.system_one_opts.model_copy(update=changes | {"variants": []})
    return conf.model_copy(update={"system_one_opts": options, "instances": instances})


def serving_variant(variants: Iterable[Variant], seed: str) -> str:
    position = uniform(seed, "variant")
    for variant in variants:
        if not variant.shadow:
            position -= variant.share or 0
            if position < 0:
                return variant.name
    return DEFAULT


def shadow_variants(variants: Iterable[Variant], seed: str) -> list[str]:
    return [
        variant.name
        for variant in variants
        if variant.shadow
        and (variant.share is None or uniform(seed, f"shadow\0{variant.name}") < variant.share)
    ]
