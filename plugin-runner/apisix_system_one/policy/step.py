"""What a policy step is, and what it works on. `steps.py` lists the steps."""

from __future__ import annotations

from itertools import filterfalse
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from msgspec import Struct, field

from .past import NO_PAST, Past
from .rules import NO_VERDICT, Verdict

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from ..conversation import Conversation
    from ..plan import Reason, Reply
    from ..rankers.base import Ranking
    from ..rankers.grouping import Grouping
    from ..route.router_conf import RouterConf, RouterInstance
    from .eligibility import Terms
    from .health import Health
    from .pinning import Pin


class Record(str):
    """What one step did, for `apisixctl explain`. As a string it reads "step: text"."""

    step: str
    text: str

    def __new__(cls, step: str, text: str) -> Self:
        record = super().__new__(cls, f"{step}: {text}")
        record.step, record.text = step, text
        return record

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.step, self.text


class Refusal(Exception):
    """A step ends the decision, and the client gets this reply."""

    def __init__(self, reply: Reply, headers: Mapping[str, str] | None = None) -> None:
        self.reply = reply
        self.headers = headers or {}


class Situation(Struct):
    """All that a plan depends on besides the ranking."""

    conversation: Conversation
    candidates: Mapping[str, RouterInstance]
    """The instances that may and can take the request, in the file's order."""
    seed: str
    """The same throughout a conversation."""
    cost_preference: float = 0
    slow: Mapping[str, float] = field(default_factory=dict)
    """Instances above the latency limit, with their recent milliseconds."""
    steps: list[Record] = field(default_factory=list)
    explains: bool = True
    """Whether anyone will read `steps`. If not, a step saves the time of writing its record."""
    terms: Terms | None = None
    protocol: str = ""
    verdict: Verdict = NO_VERDICT
    pin: Pin | None = None
    """The instances that the request's `model` names, on a route with `pinning`."""
    past: Past = NO_PAST
    health: Health | None = None
    scope: str = ""
    """Stands for the route and the consumer."""
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each instance that is no candidate is none."""

    def drop(self, reasons: Mapping[str, str]) -> None:
        self.dropped |= reasons
        self.candidates = {n: each for n, each in self.candidates.items() if n not in reasons}


class Lead(NamedTuple):
    """How a plan begins when no ranking is needed."""

    reason: Reason
    names: Sequence[str]
    spill: bool = False
    must_stay: bool = False
    """No other instance would do as well, so the first stays first even if it keeps failing."""


class Draft(Struct):
    """A plan in the making."""

    listed: list[str]
    rest: Iterable[str]
    """All candidates, in the order in which those that are not listed become reserves."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """By instance, best first. Empty without a ranking."""
    ranking: Ranking | None = None
    lead: Lead | None = None
    """Set if the order is settled already, by the client, a rule or an earlier plan."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """What the picks are ordered by."""
    retries: Sequence[str] = ()
    """Instances that are good enough for a retry, but not for a first pick."""

    def reserves(self) -> list[str]:
        return [*filterfalse(set(self.listed).__contains__, self.rest)]


class Step:
    """Pure: no network and no clock of its own. A step overrides the hooks that it needs."""

    name: ClassVar[str]

    def __init__(self, conf: RouterConf, grouping: Grouping) -> None:
        self.conf = conf
        self.options = conf.system_one_opts
        self.option_of = grouping.option_of

    def is_on(self) -> bool:
        """Whether the route uses the step. One that is off costs a request nothing."""
        return True

    def narrow(self, at: Situation) -> None:
        """Drop candidates, or raise Refusal. No later step can bring one back."""

    def lead(self, at: Situation) -> Lead | None:
        """Say how the plan begins. The first step that does saves the ranking."""
        return None

    def pick(self, draft: Draft, at: Situation) -> None:
        """Choose or reorder the picks, in `draft.listed`. It runs only after a ranking."""

    def order(self, draft: Draft, at: Situation) -> None:
        """Reorder any plan, or raise Refusal."""

    def record(self, at: Situation, text: str) -> None:
        if at.explains:
            at.steps.append(Record(self.name, text))
