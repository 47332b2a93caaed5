"""What a route's descriptions and examples mean to the ranker, for an operator to read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from .library import NOT_ENGLISH

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .classifier import Classifier
    from .library import Kind

_CLAIMED = 0.3  # the share of a kind from which an option is said to claim it


class Claim(NamedTuple):
    kind: Kind
    share: float


class Overlap(NamedTuple):
    kind: Kind
    options: list[str]


@dataclass
class Meaning:
    """All is empty for a model that does not use the library."""

    claims: dict[str, list[Claim]] = field(default_factory=dict)
    """By option, the strongest first."""
    overlaps: list[Overlap] = field(default_factory=list)
    unclaimed: list[Kind] = field(default_factory=list)
    heir: str | None = None
    """The option that gets those: the fallback, unless only another says "everything else"."""
    idle: list[str] = field(default_factory=list)
    """The options, other than the heir and the fallback, that claim no kind."""


def meaning_of(classifier: Classifier, names: Sequence[str], fallback: str | None) -> Meaning:
    meaning = Meaning({name: [] for name in names})
    if classifier.library is None or classifier.claims is None:
        return meaning
    kinds = classifier.library.library.kinds
    for kind, shares in zip(kinds, classifier.claims.shares.tolist(), strict=True):
        owners = [(n, share) for n, share in zip(names, shares, strict=True) if share >= _CLAIMED]
        if sum(shares) < 0.5:  # more of it is left to the heir
            owners = []
        for name, share in owners:
            meaning.claims[name].append(Claim(kind, share))
        if len(owners) > 1:
            meaning.overlaps.append(Overlap(kind, [name for name, _ in owners]))
        elif not owners:
            meaning.unclaimed.append(kind)
    for claims in meaning.claims.values():
        claims.sort(key=lambda claim: -claim.share)
    if classifier.claims.foreign is not None:
        foreign = zip(names, classifier.claims.foreign.tolist(), strict=True)
        for name, share in foreign:
            if share >= _CLAIMED:
                meaning.claims[name].insert(0, Claim(NOT_ENGLISH, share))
    meaning.heir = names[classifier.claims.heir]
    rivals = (name for name in names if name not in (fallback, meaning.heir))
    meaning.idle = [name for name in rivals if not meaning.claims[name]]
    return meaning
