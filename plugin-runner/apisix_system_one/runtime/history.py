"""One route's conversations in the memory: under which keys they are written, and found again."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from ..decision import NO_NOTES, Notes
from ..plan import MAX_STATE_IDS, Reply
from ..policy.affinity import has_affinity
from ..policy.past import NO_PAST, Past, Pick
from ..policy.state import foreign_after_a_move
from ..route.router_conf import CHAT, RESPONSES
from .memory import memory_key

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..conversation import Conversation
    from ..decision import Decision, Ticket
    from ..plan import Outcome
    from ..route.router_conf import RouterConf
    from .services import Services

NOT_YOURS = Reply.error(
    404, "not_found", "No response of yours with this id is known. It may have expired."
)

_OUTCOME_WAITS = (0.005, 0.02, 0.05)  # seconds, for a response's outcome that is on its way
_MOST_OTHERS = 3


class History:
    def __init__(self, conf: RouterConf, services: Services, *, keeps_rules: bool) -> None:
        self._conf = conf
        self._options = conf.system_one_opts
        self._services = services
        self._memory = services.memory
        self._keeps_rules = keeps_rules
        self._anonymous = memory_key(conf.route, "")

    async def recall(self, decision: Decision, scope: str, deadline: float) -> Past:
        """What is known of the request's conversation. It also sets the decision's keys."""
        talk = decision.conversation
        turn_keys = _turn_keys(scope, talk.turn, talk.tool_call)
        decision.turn_key = turn_keys[0] if turn_keys else ""
        session_key = self._session_key(scope, talk)
        if talk.subject or not talk.opening:  # a greeting does not fix the choice
            decision.session_key = session_key
        is_first = not talk.earlier_turn and talk.tool_call is None
        rule_keys = self._rule_keys(scope, talk, _earlier_words(talk)) if self._keeps_rules else []
        names_state = talk.state_ids or talk.has_hidden_history
        if is_first and not (rule_keys or talk.session or names_state):
            return NO_PAST

        named = [talk.previous_response] if talk.previous_response is not None else []
        ids = (*named, *talk.state_ids)
        groups = [
            [response_key(scope, id) for id in ids],
            turn_keys if talk.tool_call is not None else [],
            _turn_keys(scope, talk.earlier_turn, talk.earlier_tool_call),
            # Without a session's id, equal openings must not tie two conversations together.
            [session_key] if session_key and (talk.session or not is_first) else [],
            rule_keys,
            [*map(self._maker_key, ids)] if talk.has_hidden_history or talk.is_bound else [],
        ]
        keys = [key for group in groups for key in group]
        found = iter(await self._read(keys, deadline, awaits_first=talk.has_hidden_history))
        states, turns, earlier, session, rules, makers = (
            [next(found) for _ in each] for each in groups
        )

        past = Past(_first(states[:1] if named else states), _first(turns), _first(earlier))
        for own, maker in zip(states, makers, strict=False):
            past.is_anothers |= bool(maker and not own and maker.variant != scope)
        past.is_small_talk = talk.opening != talk.subject and talk.subject in (
            "",
            _words(talk.turn),
        )
        if session_key:
            # The turn before is the better witness, since only an id tells sessions apart.
            own = past.earlier if not (talk.session or past.is_small_talk) else None
            past.session = own or _first(session)
        if self._keeps_rules:
            past.matched = frozenset(d for pick in states + rules if pick for d in pick.matched)
            if talk.has_hidden_history:
                known = [frozenset(pick.cleared) for pick in states if pick]
                past.is_forgotten = not known or len(known) < len(states)
                past.cleared = frozenset.intersection(*known) if known else frozenset()
        return past

    def remember(self, decision: Decision, scope: str, protocol: str) -> bool:
        """Write the plan down at once: the turn's next request may come before the outcome.

        Returns False if it was not written, so that `learn` must note whichever instance answers.
        """
        plan, talk, memory = decision.plan, decision.conversation, self._memory
        if matched := decision.verdict.matched:
            self._remember_rules(talk, scope, matched)
        if not plan.instances or decision.situation is None:
            return False
        first, held = plan.instances[0], decision.situation.past.latest
        if talk.is_bound and held and held.instances[0] != first:
            return False  # if it cannot read the state, the client's retry must find the holder
        foreign = plan.foreign if first in plan.holders else foreign_after_a_move(talk, protocol)
        pick = Pick(plan.instances, plan.spill, decision.variant, foreign)
        if decision.session_key:
            memory.put(decision.session_key, pick, scope)
        if decision.turn_key:
            if talk.tool_call is None and (twin := memory.at_hand(decision.turn_key)):
                others = (*dict.fromkeys((twin.instances[0], *twin.others)),)
                pick = Pick(*pick[:4], others[:_MOST_OTHERS])
            memory.put(decision.turn_key, pick, scope)
        return True

    def notes(self, decision: Decision, scope: str, protocol: str, made: float) -> Notes:
        """What `learn` will need besides the rest of the ticket."""
        plan, talk, verdict = decision.plan, decision.conversation, decision.verdict
        holds_state = protocol != CHAT
        if not (holds_state or decision.session_key or talk.seal or made):
            return NO_NOTES
        return Notes(
            protocol == RESPONSES,
            decision.session_key,
            (*(response_key(scope, id) for id in talk.state_ids[:1] if talk.is_bound),),
            plan.holders,
            plan.foreign,
            foreign_after_a_move(talk, protocol),
            verdict.matched if holds_state else (),
            verdict.cleared if holds_state else (),
            made,
        )

    def learn(self, ticket: Ticket, variant: str, outcome: Outcome, *, has_moved: bool) -> None:
        """The outcome's instance has answered. `has_moved` says that it was not the first pick."""
        answered, notes = outcome.instance or "", ticket.notes
        foreign = notes.foreign if answered in notes.holders else notes.seal
        ids = outcome.state_ids[:MAX_STATE_IDS]
        if notes.is_responses and outcome.response_id:
            ids = (outcome.response_id, *ids)
        if ticket.scope and (ids or notes.state_keys):
            pick = Pick((answered,), False, variant, foreign, (), notes.matched, notes.cleared)
            for key in (*(response_key(ticket.scope, id) for id in ids), *notes.state_keys):
                self._memory.put(key, pick, f"{ticket.scope} state")
            if ticket.scope != self._anonymous:
                maker = Pick((), False, ticket.scope)
                for id in ids:
                    self._memory.put(self._maker_key(id), maker, f"{ticket.scope} state")
        if not has_moved:
            return
        failed = {attempt.instance for attempt in outcome.failed}

        def correct(key: str, pick: Pick | None) -> None:
            """The instance that answered leads from now on, and those that failed come last."""
            pick = pick or Pick((self._conf.fallback,), False, variant)
            names = dict.fromkeys([answered, *sorted(pick.instances, key=failed.__contains__)])
            self._memory.put(key, pick._replace(instances=(*names,), foreign=foreign), ticket.scope)

        async def fetch_and_correct(key: str) -> None:
            correct(key, await self._memory.get(key, asyncio.get_running_loop().time() + 1))

        for key in filter(None, (ticket.turn_key, notes.session_key)):
            # At once if that can be: the turn's next request may be right behind the outcome.
            if pick_here := self._memory.at_hand(key):
                correct(key, pick_here)
            else:
                self._services.spawn(fetch_and_correct(key))

    async def holder(self, scope: str, response_id: str, deadline: float) -> Pick | None:
        keys = [response_key(scope, response_id)]
        return (await self._read(keys, deadline, awaits_first=True))[0]

    async def _read(
        self, keys: list[str], deadline: float, *, awaits_first: bool
    ) -> list[Pick | None]:
        if not keys:
            return []
        picks = await self._memory.get_all(keys, deadline)
        for wait in _OUTCOME_WAITS if awaits_first else ():
            if picks[0] is not None or asyncio.get_running_loop().time() + 2 * wait > deadline:
                break
            await asyncio.sleep(wait)
            picks = await self._memory.get_all(keys, deadline)
        return picks

    def _maker_key(self, id: str) -> str:
        """The same for all consumers. Its pick has the scope of the id's maker as `variant`."""
        return memory_key(self._conf.route, "maker", id)

    def _session_key(self, scope: str, talk: Conversation) -> str:
        if not has_affinity(self._options, talk):
            return ""
        if talk.session:
            return memory_key(scope, "session", talk.session)
        return memory_key(scope, "subject", talk.subject) if talk.subject else ""

    def _rule_keys(self, scope: str, talk: Conversation, turns: Iterable[str]) -> list[str]:
        """Apart from the picks' keys, so that no request without a match overwrites a match."""
        parts = [("turn", turn) for turn in dict.fromkeys(turns)]
        parts += [("session", talk.session)] if talk.session else []
        parts += [("state", id) for id in talk.state_ids[:1]]
        return [memory_key(scope, "rules", *part) for part in parts]

    def _remember_rules(self, talk: Conversation, scope: str, matched: tuple[str, ...]) -> None:
        turns = [_last_two(talk.turn), _alone(_words(talk.turn))] if talk.turn else []
        for key in self._rule_keys(scope, talk, turns):
            before = self._memory.at_hand(key)
            union = (*dict.fromkeys((*matched, *(before.matched if before else ()))),)
            self._memory.put(key, Pick((), False, "", matched=union), f"{scope} rules")


def response_key(scope: str, id: str) -> str:
    """For a response, and for any other state that an instance holds under an id."""
    return memory_key(scope, "response", id)


def _turn_keys(scope: str, turn: str, tool_call: str | None) -> list[str]:
    """From its first tool call on, a turn is apart from others that began with the same words."""
    if not turn:
        return []
    asked = memory_key(scope, turn)
    return [asked] if tool_call is None else [memory_key(scope, turn, "call", tool_call), asked]


def _words(turn: str) -> str:
    """The part of `Conversation.turn` that stands for the turn's own text."""
    return turn.rpartition("\0")[2]


def _last_two(turn: str) -> str:
    """A turn's name without the conversation's opening, which clients drop from long histories."""
    return turn.partition("\0")[2]


def _alone(words: str) -> str:
    """What `_last_two` is for a turn that has none before it."""
    return f"\0{words}"


def _earlier_words(talk: Conversation) -> Iterator[str]:
    """What earlier requests of this conversation may have been remembered by, if they matched.

    Never by the last turn's words alone, since those may as well begin another conversation.
    """
    previous, _, words = _last_two(talk.turn).partition("\0")
    previous = previous if talk.opening else ""  # a turn without words has none before it
    if talk.earlier_turn:
        yield _last_two(talk.earlier_turn)
    if talk.turn and (previous or talk.tool_call is not None):
        yield _last_two(talk.turn)
    if previous and previous != _words(talk.earlier_turn):
        yield _alone(previous)  # it got no answer
    if previous and talk.subject not in ("", words):
        yield _alone(talk.subject)  # the turns since then may have passed without the router


def _first(picks: list[Pick | None]) -> Pick | None:
    return next(filter(None, picks), None)
