"""Which instances may see a prompt, and its answers. What cannot be checked counts as matched."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import orjson

from apisix_system_one.conversation import read_conversation
from apisix_system_one.plan import Request
from apisix_system_one.policy.rules import Rulebook
from apisix_system_one.route.router_conf import CHAT

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from apisix_system_one.route.options import Options
    from apisix_system_one.route.rules import Rule

    from .prompts import Prompt


class Permit(NamedTuple):
    barred: Mapping[str, str]
    """Why, by instance. It names the rule or the tier, and never the text."""
    is_private: bool


class Clearance:
    def __init__(
        self, options: Options, names: Sequence[str], variables: Mapping[str, str], any_tier: bool
    ) -> None:
        """`variables` are those that the user says every prompt came with."""
        self._options = options
        self._names = names
        self._variables = variables
        self._any_tier = any_tier
        self._rules = {rule.name: rule for rule in options.rules}
        self._unknown = {
            rule.name
            for rule in options.rules
            if rule.when.variable is not None and rule.when.variable not in variables
        }
        rules = [_assumed(rule) if rule.name in self._unknown else rule for rule in options.rules]
        self._rulebook = Rulebook(options.model_copy(update={"rules": rules}))
        self._as_written = Rulebook(options)
        self.assumed: dict[str, str] = {}
        """The rules that have counted as matched for want of a variable, with that variable."""

    def permit(self, prompt: Prompt, more: Sequence[str] = ()) -> Permit:
        """`more` is text that is sent along with the prompt, such as answers for the judge."""
        if gone := sorted(prompt.rules - self._rules.keys()):
            return self._none(f"it matched rule {gone[0]}, which the route no longer has")
        tiers = [] if self._any_tier else sorted(prompt.tiers)
        if gone := [tier for tier in tiers if tier not in self._options.tiers]:
            return self._none(f"it came from tier {gone[0]}, which the route no longer has")
        names = prompt.rules | self._matched(prompt, ())
        names |= self._matched(prompt, more) if more else set()
        rules = [rule for name, rule in self._rules.items() if name in names]
        is_private = prompt.is_private or any(rule.private for rule in rules)
        limits = {f"rule {rule.name}": rule.only for rule in rules if rule.only is not None}
        if is_private and not limits:
            # Grading copies a request to instances that it was not routed to, as a shadow would.
            return self._none("it is private, and no rule says with `only` who may see it")
        limits |= {f"tier {tier}": self._options.tiers[tier].instances for tier in tiers}
        barred = {
            name: f"{limit} does not allow it"
            for limit, allowed in reversed(limits.items())
            for name in self._names
            if name not in allowed
        }
        return Permit(barred, is_private)

    def _none(self, cause: str) -> Permit:
        return Permit(dict.fromkeys(self._names, cause), True)

    def _matched(self, prompt: Prompt, more: Sequence[str]) -> set[str]:
        if not self._rules:
            return set()
        answers = ({"role": "assistant", "content": text} for text in more)
        body = {"messages": [{"role": "user", "content": prompt.text}, *answers]}
        request = Request(orjson.dumps(body), CHAT, variables=self._variables)
        conversation = read_conversation(request, self._options, count_tokens=True)
        names = set(self._rulebook.check(conversation, request).names)
        unsure = (names & self._unknown) - prompt.rules
        if unsure and prompt.rulebooks == {self._as_written.digest}:
            # The router checked these very rules, and the log would have named a match. That does
            # not clear a rule with `text`, whose pattern may be only in the answers.
            names -= {name for name in unsure if self._rules[name].when.text is None}
        for rule in map(self._rules.__getitem__, unsure & names):
            if rule.only is not None or rule.private:
                self.assumed[rule.name] = rule.when.variable or ""
        return names


def _assumed(rule: Rule) -> Rule:
    """As if its variable had the value that it asks for."""
    when = rule.when.model_copy(update={"variable": None, "equals": None})
    return rule.model_copy(update={"when": when})
