"""Which of a route's rules a request matches. What cannot be checked counts as matched."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from ..plan import Reply
from .past import NO_PAST, Past

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence

    from ..conversation import Conversation
    from ..plan import Request
    from ..route.options import Options
    from ..route.rules import Rule, When


@dataclass(frozen=True, slots=True)
class Verdict:
    rules: tuple[Rule, ...] = ()
    """Those that matched, in the file's order."""
    assumed: Mapping[str, str] | None = None
    """By name, why a rule counts as matched although this request does not show it."""
    matched: tuple[str, ...] = ()
    """For `Pick.matched`."""
    cleared: tuple[str, ...] = ()
    """For `Pick.cleared`."""

    @property
    def names(self) -> list[str]:
        return [rule.name for rule in self.rules]

    @property
    def private(self) -> bool:
        return bool(self.rules) and any(rule.private for rule in self.rules)

    def allows(self, instance: str) -> bool:
        return all(rule.only is None or instance in rule.only for rule in self.rules)

    def refusal(self) -> Reply:
        """For a request to which these rules leave no instance."""
        names = [repr(rule.name) for rule in self.rules if rule.only]
        subject = f"Rules {', '.join(names)} leave" if names[1:] else f"Rule {names[0]} leaves"
        message = f"{subject} no instance that this request may use."
        return Reply.error(403, "no_allowed_instance", message)


NO_VERDICT = Verdict()


class Rulebook:
    def __init__(self, options: Options) -> None:
        self._rules = [(rule, _marks(rule)) for rule in options.rules]
        self._patterns = {r.when.text: _digest(r.when.text) for r in options.rules if r.when.text}
        self._search = _Search([*self._patterns]) if self._patterns else None
        self.variables = tuple({r.when.variable: 0 for r in options.rules if r.when.variable})
        self.digest = _digest("".join(rule.model_dump_json() for rule in options.rules))
        """Tells a reader of the decision log which rules a request was checked against."""
        self.restricts = any(map(_restricts, options.rules))

    def search(self, conversation: Conversation) -> Collection[str]:
        """The patterns that the conversation holds. It takes time in proportion to the text."""
        return self._search(conversation.everything) if self._search else ()

    def check(
        self,
        conversation: Conversation,
        request: Request,
        past: Past = NO_PAST,
        found: Collection[str] | None = None,
    ) -> Verdict:
        """`found` is the result of `search`, if the caller has it already."""
        if not self._rules:
            return NO_VERDICT
        found = self.search(conversation) if found is None else found
        blind = _why_blind(request, past)
        # History at a provider was searched when it passed through, for the patterns of that time.
        unsure = {
            pattern
            for pattern, digest in self._patterns.items()
            if blind or (conversation.has_hidden_history and digest not in past.cleared)
        }
        rules, assumed = [], {}
        lasting: list[str] = []
        for rule, marks in self._rules:
            when = rule.when
            has_matched = _restricts(rule) and not past.matched.isdisjoint(marks)
            lasting += marks if has_matched else ()
            is_set, fits = _variable_holds(when, request.variables), _fits(when, conversation)
            if not (is_set and fits and (when.text is None or when.text in found)):
                if not _restricts(rule):
                    continue
                # A rule for side calls alone never binds the chat itself, nor the reverse.
                if has_matched and when.side_call in (None, conversation.is_side_call):
                    assumed[rule.name] = "it matched earlier in the conversation"
                elif is_set and (blind or (fits and when.text in unsure)):
                    assumed[rule.name] = blind or "earlier text may match it"
                else:
                    continue
            rules.append(rule)
            lasting += marks if _restricts(rule) and not has_matched else ()
        cleared = (d for p, d in self._patterns.items() if p not in found and p not in unsure)
        return Verdict(tuple(rules), assumed, tuple(lasting), tuple(cleared))


def unread_verdict(rules: Iterable[Rule], variables: Mapping[str, str]) -> Verdict:
    """For a request whose body nobody has read. Only its variables can clear it of a rule."""
    return Verdict(
        tuple(
            rule
            for rule in rules
            if _variable_holds(rule.when, variables)
            and (_restricts(rule) or _asks_only_a_variable(rule.when))
        )
    )


def _asks_only_a_variable(when: When) -> bool:
    return when.model_dump(exclude_none=True).keys() == {"variable", "equals"}


def _restricts(rule: Rule) -> bool:
    return rule.only is not None or rule.private


def _why_blind(request: Request, past: Past) -> str:
    if request.is_cut or request.omitted:
        return "the gateway cut the body, so it cannot be checked"
    return "its earlier history is forgotten, so it cannot be checked" if past.is_forgotten else ""


def _variable_holds(when: When, variables: Mapping[str, str]) -> bool:
    """A header that is sent twice arrives as one list, and must not escape the rule that way."""
    if when.variable is None:
        return True
    value = variables.get(when.variable, "")
    return when.equals == value or when.equals in [part.strip(" \t") for part in value.split(",")]


def _fits(when: When, conversation: Conversation) -> bool:
    return (
        when.side_call in (None, conversation.is_side_call)
        and when.has_tools in (None, conversation.has_tools)
        and when.has_images in (None, conversation.has_images)
        and (when.min_tokens or 0) <= conversation.input_tokens
    )


def _marks(rule: Rule) -> tuple[str, str]:
    """How a match is remembered. It outlasts a change to the rule's name, or to its condition."""
    return _digest(rule.name), _digest(rule.when.model_dump_json(exclude_none=True))


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=6).hexdigest()


class _Search:
    """All patterns in one pass over the text. `^` and `$` match at every line."""

    def __init__(self, patterns: Sequence[str]) -> None:
        import re2

        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        self._patterns = patterns
        self._each = [re2.compile(f"(?m){each}".encode(), options) for each in patterns]
        self._all: Any = re2.Set.SearchSet(options)
        try:
            for pattern in patterns:
                self._all.Add(f"(?m){pattern}")
            self._all.Add(r"\A")
            self._all.Compile()
        except re2.error:  # together they are too large
            self._all = None

    def __call__(self, text: bytes) -> set[str]:
        # A set that runs out of memory reports no match at all, not even that of its last member.
        if places := self._all and self._all.Match(text):
            return {self._patterns[place] for place in places if place < len(self._patterns)}
        return {p for p, each in zip(self._patterns, self._each, strict=True) if each.search(text)}
