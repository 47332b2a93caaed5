"""What a route's descriptions mean to the embeddings ranker: the kinds of request they claim."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings.ranker import EmbeddingRanker, build
from apisix_system_one.rankers.grouping import Grouping, group_instances
from apisix_system_one.rankers.pool import RankerPool
from apisix_system_one.route.options import Embeddings

from ..console import Failure
from .offline import language_notes, quiet_services, with_options
from .tables import line, one_line, table

if TYPE_CHECKING:
    from apisix_system_one.rankers.base import Ranker
    from apisix_system_one.rankers.table import Kind
    from apisix_system_one.route.router_conf import RouterConf

_CLAIMS_SHOWN = 8  # with a sample; the others are only named
_NOTABLE = 0.1


@dataclass
class Likely:
    kind: str
    title: str
    probability: float


@dataclass
class Claim:
    kind: str
    title: str
    share: float
    sample: str


@dataclass
class Overlap:
    kind: str
    title: str
    instances: list[str]


@dataclass
class Described:
    route: str
    claims: dict[str, list[Claim]]
    """By instance, the strongest first. Replicas stand under the first one's name."""
    overlaps: list[Overlap]
    idle: list[str]
    """The instances, other than the fallback, that claim nothing."""
    fallback: str
    unclaimed: list[str]
    """The titles of the kinds that no description claims."""
    unclaimed_to: str
    """The fallback, unless only another instance says "everything else"."""
    notes: list[str]


class ExplainingPool(RankerPool):
    """It keeps the local rankers at hand, so that naming a prompt's kind takes no second fit."""

    @cached_property
    def _local(self) -> dict[str, EmbeddingRanker]:
        return {}

    def part(self, kind: Kind, conf: RouterConf, variant: str, grouping: Grouping) -> Ranker:
        if kind.name != "embeddings" or not kind.is_local(conf.system_one_opts):
            return super().part(kind, conf, variant, grouping)
        if variant not in self._local:
            self._local[variant] = build(conf.system_one_opts, grouping, self.client)
        return self._local[variant]

    async def kinds_of(self, conf: RouterConf, variant: str, text: str) -> list[Likely]:
        """The likeliest kind, and others that come near it."""
        options, grouping = conf.system_one_opts, group_instances(conf)
        ranker = self._local.get(variant) or build(options, grouping, self.client)
        try:
            found = await ranker.kinds_of(text)
        except RankerError:  # the decision stands without it
            return []
        likely = [Likely(kind.name, kind.title, float(chance)) for kind, chance in found]
        return likely[:1] + [each for each in likely[1:] if each.probability >= _NOTABLE]


async def describe(conf: RouterConf) -> Described:
    options, notes = conf.system_one_opts, language_notes(conf, [])
    if options.quality is not None:
        raise Failure("this route ranks by `quality`, not by its descriptions; give a PROMPT")
    if options.embeddings is None:
        notes.append("This is the local model's reading. System One may read them otherwise.")
        conf = with_options(conf, embeddings=Embeddings(provider="local"))
    async with quiet_services() as services:
        ranker = build(conf.system_one_opts, group_instances(conf), services.client)
        try:
            meaning = await ranker.meaning()
        except RankerError as error:
            raise Failure(str(error)) from None
    if not (meaning.unclaimed or meaning.idle or any(meaning.claims.values())):
        notes.append(
            "This embedding model cannot tell the kinds of request apart, so prompts are compared"
            " only with the descriptions and examples."
        )
    return Described(
        route=conf.route,
        claims={
            name: [Claim(e.kind.name, e.kind.title, round(e.share, 3), e.kind.sample) for e in own]
            for name, own in meaning.claims.items()
        },
        overlaps=[Overlap(e.kind.name, e.kind.title, list(e.options)) for e in meaning.overlaps],
        idle=list(meaning.idle),
        fallback=conf.fallback,
        unclaimed=[kind.title for kind in meaning.unclaimed],
        unclaimed_to=meaning.heir or conf.fallback,
        notes=notes,
    )


def show(found: Described) -> None:
    line(f"The kinds of request that each description of {found.route} claims", "bold")
    for name, claims in found.claims.items():
        if claims:
            rows = [(e.title, f"{e.share:.0%}", one_line(e.sample, 70)) for e in claims]
            table(name, ["Kind", ">Share", "Sample prompt"], rows[:_CLAIMS_SHOWN])
        if more := claims[_CLAIMS_SHOWN:]:
            line(f"Also: {'; '.join(each.title for each in more)}")
    if found.overlaps:
        rows_of_overlaps = [(each.title, ", ".join(each.instances)) for each in found.overlaps]
        table("Overlaps", ["Kind", "Claimed by"], rows_of_overlaps)
    elif any(found.claims.values()):
        line("\nNo kind is claimed twice.")
    if found.idle:
        line(f"\nThese claim nothing: {', '.join(found.idle)}", "bold")
        line(
            "They get only prompts that are close to their own words. Name the subjects or tasks"
            " that they should get, or give them examples."
        )
    if found.unclaimed:
        role = "the fallback, " if found.unclaimed_to == found.fallback else ""
        line(
            f"\nNo description claims {len(found.unclaimed)} kinds, so they go to"
            f" {role}{found.unclaimed_to}. -o json lists them."
        )
    for note in found.notes:
        line(f"\nNote: {note}")
