"""What outcomes have shown of a route's instances: which keep failing, and which asked to rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ..plan import Attempt

FAILURES_TO_COOL = 5
_OPERATORS_FAULT = (401, 402)  # the key or the account; any other 4xx may be the client's doing


@dataclass(slots=True)
class _Streak:
    failures: int = 0
    scopes: set[str] = field(default_factory=set)
    """Up to two of the consumers whose requests failed."""
    until: float = 0
    waited: float = 0
    """Seconds that the last failed request took. A probe may take as long."""


class Health:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._streaks: dict[str, _Streak] = {}
        self._rests: dict[str, float] = {}

    @property
    def has_failures(self) -> bool:
        return bool(self._streaks)

    @property
    def failed(self) -> list[str]:
        """The instances that have not answered since they last failed."""
        return [*self._streaks]

    def is_cooling(self, name: str) -> bool:
        return name in self._streaks and self._streaks[name].failures >= FAILURES_TO_COOL

    def failing(self, scope: str) -> dict[str, bool]:
        """The instances that keep failing, each with whether its next probe is due.

        Failures that one consumer alone has met count for that consumer alone, since its own
        requests may be their cause.
        """
        return {
            name: self._clock() >= streak.until
            for name, streak in self._streaks.items()
            if self.is_cooling(name) and (scope in streak.scopes or len(streak.scopes) > 1)
        }

    def probe(self, name: str, cooldown: float) -> None:
        """A request is on its way to `name`. If that is a probe, no other goes until it is back."""
        streak = self._streaks.get(name)
        if streak and self.is_cooling(name) and self._clock() >= streak.until:
            streak.until = self._clock() + streak.waited + cooldown

    def learn(self, attempts: Sequence[Attempt], scope: str, cooldown: float, took: float) -> None:
        """`took` is the whole request's time, in seconds."""
        if len(attempts) > 1 and all(attempt.status == 500 for attempt in attempts):
            return  # what breaks every instance in the same way is the request
        for name, status in attempts:
            if status < 400:
                self._streaks.pop(name, None)
            elif status >= 500 or status in _OPERATORS_FAULT:
                streak = self._streaks.setdefault(name, _Streak())
                streak.failures += 1
                streak.until, streak.waited = self._clock() + cooldown, took
                if len(streak.scopes) < 2:
                    streak.scopes.add(scope)

    def rest(self, name: str, seconds: float) -> None:
        self._rests[name] = max(self._rests.get(name, 0), self._clock() + seconds)

    def rest_left(self, name: str) -> float:
        return self._rests.get(name, 0) - self._clock()

    def resting(self) -> dict[str, float]:
        """The instances that answered 429, with the seconds for which they still rest."""
        if not self._rests:
            return self._rests
        now = self._clock()
        self._rests = {name: until for name, until in self._rests.items() if until > now}
        return {name: until - now for name, until in self._rests.items()}

    def forget_failures(self, name: str) -> None:
        self._streaks.pop(name, None)

    def end_rest(self, name: str) -> None:
        self._rests.pop(name, None)
