"""Cases that a route has learned from. Measured on those, it would look better than it is."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .cases import likeness

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from apisix_system_one.route.quality import Learned
    from apisix_system_one.route.router_conf import RouterConf

    from .cases import Case
    from .trial import Trial

_SAMPLES = 32
_LONG = 400  # letters; an example is a long prompt's start and end, so such a start is a match


def are_examples(conf: RouterConf, trials: Sequence[Trial]) -> list[bool]:
    options = conf.system_one_opts
    if options.embeddings is None or options.quality is not None:
        return [False] * len(trials)
    examples = {_letters(text) for each in conf.instances for text in each.examples or ()}
    return [
        not examples.isdisjoint({_letters(t.case.prompt), _letters(t.decision.conversation.text)})
        for t in trials
    ]


def _letters(text: str) -> str:
    """Case, spacing and punctuation do not make a prompt a new one."""
    return re.sub(r"\W+", "", text[: 20 * _LONG].casefold())[:_LONG] or text.strip()


def samples_of(cases: Iterable[Case]) -> list[int]:
    """For `Learned.samples`. They are too short to tell what the prompts were."""
    return sorted(_marks(cases))[:_SAMPLES]


def learned_from(learned: Learned, cases: Sequence[Case]) -> int:
    """About how many of the cases were among the graded prompts. One match may be chance."""
    found = len(_marks(cases).intersection(learned.samples))
    return min(learned.prompts * found // len(learned.samples), len(cases)) if found > 1 else 0


def _marks(cases: Iterable[Case]) -> set[int]:
    return {int.from_bytes(likeness(case.prompt)[:3]) for case in cases}
