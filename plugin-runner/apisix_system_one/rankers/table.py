"""The kinds of ranker. The pool, variants, the CLI and the encrypted fields all read this table.

It imports nothing of the project, so that the route's model can read it too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable


class Kind(NamedTuple):
    name: str
    """In rankings, logs and metrics."""
    title: str
    """In sentences for the operator."""
    module: str
    """Below `rankers`. It has `build(options, grouping, client)`, which returns the ranker."""
    fields: tuple[str, ...]
    """Its fields of `system_one_opts`. The first one turns it on."""
    secrets: tuple[str, ...] = ()
    """The paths below `system_one_opts` that APISIX encrypts."""
    wording: tuple[str, ...] = ()
    """Further fields that it reads, and that a variant's own ranker inherits."""
    is_local: Callable[[Any], bool] = lambda options: False
    """Whether, with these options, no text leaves the process."""
    is_fitted: bool = False
    """It takes time to get ready, and depends on the route's examples and fallback."""
    ranks_alone: bool = False
    """It is part of no hybrid: where it is on, the others are off."""


KINDS = (  # in the order in which a hybrid asks them
    Kind(
        "embeddings",
        "embeddings",
        "embeddings.ranker",
        ("embeddings",),
        secrets=("embeddings.auth.header", "embeddings.auth.query"),
        is_local=lambda options: options.embeddings.provider == "local",
        is_fitted=True,
    ),
    Kind(
        "system_one",
        "System One",
        "system_one",
        ("endpoint", "model", "auth"),
        secrets=("auth.header", "auth.query"),
        wording=("instructions",),
    ),
    Kind(
        "quality",
        "measured quality",
        "quality",
        ("quality",),
        wording=("embeddings",),
        is_local=lambda options: options.embeddings.provider == "local",
        ranks_alone=True,
    ),
)


def kinds_of(options: object) -> list[Kind]:
    """Those that a route's or a variant's options turn on."""
    kinds = [kind for kind in KINDS if getattr(options, kind.fields[0]) is not None]
    return [kind for kind in kinds if kind.ranks_alone] or kinds


def has_local_model(options: object) -> bool:
    return any(kind.is_local(options) for kind in kinds_of(options))
