"""State that only one instance can read keeps the conversation on that instance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..plan import Reason
from ..route.router_conf import MESSAGES
from .step import Lead, Situation, Step

if TYPE_CHECKING:
    from ..conversation import Conversation
    from ..plan import Plan

_EARLIER_TURNS = "?"  # in place of a seal that no request has shown yet


class State(Step):
    name = "state"

    def lead(self, at: Situation) -> Lead | None:
        conversation, past = at.conversation, at.past
        held = past.latest
        if held is None or (holder := held.instances[0]) not in at.candidates:
            return None
        if conversation.previous_response is not None:
            if past.owner is None:
                return None
            self.record(at, f"{holder} holds the previous response")
            return Lead(Reason.PREVIOUS_RESPONSE, held.instances, held.spill, must_stay=True)
        if not (conversation.is_bound or conversation.seal):
            return None
        if not conversation.is_bound and past.turn is None and past.is_small_talk:
            return None  # reasoning about a greeting is no loss
        if conversation.is_side_call and not conversation.is_bound and _is_sent_elsewhere(at):
            return None
        self.record(at, f"{holder} has state that no other instance can read")
        reason = Reason.SEALED_STATE if past.turn is None else Reason.STICKY
        if conversation.has_hidden_history:  # another instance could only say that it lacks that
            return Lead(reason, [holder], must_stay=True)
        # Any of `held.others` may be the holder, and gets the blocks whole. So they come last.
        everyone = (*held.instances, self.conf.fallback, *at.candidates)
        others = (name for name in everyone if name not in held.others)
        return Lead(reason, [holder, *others], spill=True, must_stay=conversation.is_bound)


def _is_sent_elsewhere(at: Situation) -> bool:
    return any(rule.when.side_call and rule.prefer in at.candidates for rule in at.verdict.rules)


def foreign_after_a_move(conversation: Conversation, protocol: str) -> str:
    """What `Pick.foreign` becomes when another instance than the holder answers."""
    # Claude Code can begin a turn without the earlier turns' blocks, and put them back later.
    may_return = protocol == MESSAGES and conversation.earlier_turn
    return conversation.seal or (_EARLIER_TURNS if may_return else "")


def name_holders(plan: Plan, at: Situation) -> None:
    """Tell the gateway which instances have served the conversation, and can read its blocks."""
    if held := at.past.latest:
        planned = plan.instances + plan.reserves
        holders = dict.fromkeys((held.instances[0], *held.others))
        plan.holders = tuple(name for name in holders if name in planned)
        plan.foreign = held.foreign
        if held.foreign == _EARLIER_TURNS and at.conversation.seal:
            plan.foreign = at.conversation.earlier_seal
    plan.is_sealed = bool(at.conversation.seal) and len(at.candidates) + len(at.dropped) > 1
