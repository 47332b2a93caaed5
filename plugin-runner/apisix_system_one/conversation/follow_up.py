"""Whether a turn leans on the turns before it, and which of them it is then ranked with.

Length alone cannot tell: "Who wrote Hamlet?" is shorter than "that still gives the same error".
"""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from .lexicon import scores_of, words_in
from .text import cut

if TYPE_CHECKING:
    from collections.abc import Iterator

_LONGEST = 160  # characters; a longer turn carries its own subject
_LONGEST_GREETING = 60
_DOUBTFUL = -0.4  # the score from which a turn may yet be a follow-up
_ON_ITS_OWN = -0.6  # the score below which it is a request, and no remark such as "I run Debian"
_IN_COMMON = 0.2  # of the shorter turn's words, where two turns have one subject
_LOOK_BACK = 20  # turns searched for the question that a run of follow-ups is about
_GLIMPSE = 160  # characters of a turn that is only background


def is_follow_up(text: str) -> bool:
    return _leaning(text) > 0


def may_be_follow_up(text: str) -> bool:
    return _leaning(text) > _DOUBTFUL


def is_greeting(text: str) -> bool:
    """Also thanks, and an opening such as "I have a question"."""
    return len(text) <= _LONGEST_GREETING and min(scores_of(text)) > 0


def changes_subject(text: str, before: str) -> bool:
    """Whether `text` stands on its own, and has few words in common with the turn `before`."""
    new, old = _stems(text), _stems(before)
    return _leaning(text) < _ON_ITS_OWN and len(new & old) < _IN_COMMON * min(len(new), len(old))


def context_for(previous: str, earlier: Iterator[str]) -> list[str]:
    """Up to two turns for a follow-up to lean on, oldest first. `earlier` runs backwards."""
    older = next(earlier, "")
    if not older:
        return [previous]
    if not is_follow_up(previous):
        if changes_subject(previous, older):
            return [previous]
        # The older turn may still be on a subject that the user has left; it must not outweigh,
        # nor fill the window of a small model, which reads little more than a text's start.
        return [cut(older, _GLIMPSE), previous]
    if is_follow_up(older):
        questions = (turn for turn in islice(earlier, _LOOK_BACK) if not is_follow_up(turn))
        older = next(questions, older)
    return [older, previous]


def _leaning(text: str) -> float:
    return scores_of(text).follow_up if len(text) <= _LONGEST else -1.0


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words_in(text) if len(word) > 3}
