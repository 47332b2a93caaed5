"""The interface that every ranker has, and that every wrapper around one keeps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from ..plan import Reason

if TYPE_CHECKING:
    from collections.abc import Mapping

REFUSES_ALL = (
    "It turns down even a plain text, so the fault is in the route: check the model's name, and "
    "whether the server takes this many options"
)


@dataclass(frozen=True, slots=True)
class Option:
    """What a ranker chooses among: an instance, or replicas under the first one's name."""

    name: str
    description: str
    examples: tuple[str, ...] = ()


@dataclass(slots=True)
class Ranking:
    """Requests share it through the cache, so nothing may change it. Freezing it costs time."""

    probabilities: Mapping[str, float]
    """By option. They sum to about 1."""
    ranker: str
    """`system_one` or `embeddings`."""
    model: str
    """The model that answered."""
    tokens: int = 0
    """What the provider billed for this ranking."""
    cached: bool = False
    degraded: bool = False
    """A quicker, less sure ranking stands in for one that failed or would have been late."""
    says_little: bool = False
    """The text alone names no subject or task, so it may lean on earlier turns."""
    output_tokens: Mapping[str, float] | None = None
    """By option, from the quality ranker alone. Its probabilities are expected scores, which need
    not sum to 1."""


class RankerError(Exception):
    """There is no ranking. The message is safe to log: no prompt, key or error body."""

    def __init__(
        self,
        message: str,
        *,
        reason: Reason = Reason.RANKER_ERROR,
        status: int | None = None,
        retry_after: float | None = None,
        refuses_all: bool = False,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.status = status
        self.retry_after = retry_after
        self.refuses_all = refuses_all
        """The ranker turns down every text, as for an unknown model."""

    @property
    def blames_prompt(self) -> bool:
        """The ranker is well, and turned down this one text."""
        return self.status in (400, 413, 422) and not self.refuses_all


class Ranker(Protocol):
    async def prepare(self) -> None:
        """Do what is slow and needed once, such as loading a model. Raises RankerError."""

    async def rank(self, text: str, deadline: float) -> Ranking:
        """Rank before `deadline`, on the event loop's clock. Raises RankerError."""
