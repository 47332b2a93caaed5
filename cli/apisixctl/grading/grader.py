"""Grading one prompt: what is known of it, what is left to do, and doing that."""

from __future__ import annotations

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import msgspec

from apisix_system_one.conversation.tokens import estimate_tokens

from .budget import Halted
from .judge import MOST_ANSWERS, Ballot, unsigned
from .reference import is_short, match
from .respondent import Answer, CallFailed

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .clearance import Clearance
    from .journal import Journal
    from .prompts import Prompt
    from .respondent import Line, Respondent

T = TypeVar("T")

BY_REFERENCE = "reference"
USUAL_OUTPUT_TOKENS = 500  # for the estimate

_USUAL_VERDICT_TOKENS = 15  # for each answer
_BALLOT_BYTES = 2000  # the judge's instructions and the verdict's schema
_BYTES_PER_TOKEN = 4
_PROMPTS_FAULT = (400, 413, 422)


class Score(msgspec.Struct):
    value: float
    by: str
    """The judge's model, or BY_REFERENCE."""


@dataclass
class Sheet:
    """Where one prompt stands. All is by the instance's name."""

    prompt: Prompt
    is_private: bool
    answers: dict[str, Answer] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why there is no score, where no further call would change that."""
    to_ask: list[Respondent] = field(default_factory=list)
    to_judge: dict[str, Respondent] = field(default_factory=dict)
    """The judge of each answer that still needs one."""
    judge: Respondent | None = None
    """The one that would judge the answers still to come."""


@dataclass
class Estimate:
    calls: Counter[str] = field(default_factory=Counter)
    judge_calls: Counter[str] = field(default_factory=Counter)
    usual: float = 0.0
    most: float = 0.0


@dataclass
class Grader:
    respondents: Sequence[Respondent]
    judges: Sequence[Respondent]
    """The first one that may see a prompt and an answer judges it."""
    clearance: Clearance
    journal: Journal
    line: Line
    always_judge: bool
    failures: dict[tuple[int, str], str] = field(default_factory=dict)
    """This run's, by the prompt's lot and the instance."""

    def sheet(self, prompt: Prompt) -> Sheet:
        permit = self.clearance.permit(prompt)
        sheet = Sheet(prompt, permit.is_private, judge=self._judge_of(prompt, ()))
        for each in self.respondents:
            answer = self.journal.get(("answer", each.identity, prompt.text), Answer)
            if each.name in permit.barred:
                sheet.missing[each.name] = permit.barred[each.name]
            elif answer is not None and (answer.cut_at or each.allowance) >= each.allowance:
                sheet.answers[each.name] = answer
                self._score(sheet, each.name, answer)
            elif sheet.judge is None and not self._may_match(prompt):
                sheet.missing[each.name] = "no judge may see the prompt; add one with --judge"
            else:
                sheet.to_ask.append(each)
        return sheet

    def estimate(self, sheet: Sheet, total: Estimate) -> float:
        """Add what is left to do to `total`, and return its highest cost."""
        prompt, most = sheet.prompt, 0.0
        text = prompt.text.encode()
        tokens = estimate_tokens(text)
        for each in sheet.to_ask:
            total.calls[each.name] += 1
            total.usual += each.cost(tokens, min(each.allowance, USUAL_OUTPUT_TOKENS))
            most += each.most(len(text))
        for judge in self.judges:
            known = [
                sheet.answers[n].output_tokens for n, j in sheet.to_judge.items() if j is judge
            ]
            coming = [each.allowance for each in sheet.to_ask if sheet.judge is judge]
            usual = known + [min(each, USUAL_OUTPUT_TOKENS) for each in coming]
            usual = known if self._may_match(prompt) else usual
            size = len(text) + len("".join(prompt.references).encode()) + _BALLOT_BYTES
            for batch in _batches(usual):
                total.judge_calls[judge.name] += 1
                read = size // _BYTES_PER_TOKEN + sum(batch)
                total.usual += judge.cost(read, _USUAL_VERDICT_TOKENS * len(batch))
            most += sum(judge.most(size + sum(batch)) for batch in _batches(known + coming))
        total.most += most
        return most

    async def grade(self, prompt: Prompt) -> None:
        """Whatever succeeds is in the journal at once. Raises Halted."""
        sheet = self.sheet(prompt)
        async with self.line.budget.hold(self.estimate(sheet, Estimate())):
            async with asyncio.TaskGroup() as calls:
                for each in sheet.to_ask:
                    calls.create_task(self._ask(prompt, each))
            sheet = self.sheet(prompt) if sheet.to_ask else sheet
            for judge in self.judges:
                names = [name for name, each in sheet.to_judge.items() if each is judge]
                await self._have_judged(sheet, judge, names)

    def _may_match(self, prompt: Prompt) -> bool:
        return not self.always_judge and is_short(prompt.references)

    def _judge_of(self, prompt: Prompt, answers: Sequence[str]) -> Respondent | None:
        barred = self.clearance.permit(prompt, [*prompt.references, *answers]).barred
        return next((each for each in self.judges if each.name not in barred), None)

    def _score(self, sheet: Sheet, name: str, answer: Answer) -> None:
        prompt = sheet.prompt
        can_match = prompt.references and not self.always_judge
        if not answer.text:
            sheet.missing[name] = "it reached --max-tokens before it wrote anything"
        elif (
            can_match and (value := match(prompt.text, answer.text, prompt.references)) is not None
        ):
            sheet.scores[name] = Score(value, BY_REFERENCE)
        elif (judge := self._judge_of(prompt, [answer.text])) is None:
            sheet.missing[name] = "no judge may see the answer; add one with --judge"
        elif score := self.journal.get(_verdict_key(judge, prompt, answer), Score):
            sheet.scores[name] = score
        else:
            sheet.to_judge[name] = judge

    async def _ask(self, prompt: Prompt, respondent: Respondent) -> None:
        with suppress(Halted):
            try:
                answer = await respondent.ask(prompt.text)
            except CallFailed as error:
                self.failures[prompt.lot, respondent.name] = str(error)
                if error.status not in _PROMPTS_FAULT:
                    respondent.note(str(error))
            else:
                self.journal.put(("answer", respondent.identity, prompt.text), answer)
                respondent.note(None)

    async def _have_judged(self, sheet: Sheet, judge: Respondent, names: Sequence[str]) -> None:
        """Answers with the same text are shown once, and so get the same score."""
        prompt = sheet.prompt
        signs = [answer.model for answer in sheet.answers.values()]
        for each in self.respondents:
            signs += [each.name, each.model, *each.instance.aliases]
        shown = {name: unsigned(sheet.answers[name].text, signs, prompt.text) for name in names}
        for batch in _batches(list(dict.fromkeys(shown.values()))):
            authors = [name for name in names if shown[name] in batch]
            ballot = Ballot(prompt.text, prompt.references, batch)
            try:
                self._check_together(prompt, judge, [sheet.answers[n].text for n in authors])
                reply = await judge.ask(ballot.text, ballot.schema)
                if (scores := ballot.read(reply.text)) is None:
                    raise CallFailed("its reply held no verdict")
            except CallFailed as error:
                cause = f"the judge, {judge.name}, failed: {error}"
                self.failures |= {(prompt.lot, name): cause for name in authors}
                if error.status not in _PROMPTS_FAULT:
                    judge.note(str(error))
                if judge.given_up:
                    self.line.halt.set(f"the judge, {judge.name}, keeps failing")
                continue
            judge.note(None)
            for name in authors:
                key = _verdict_key(judge, prompt, sheet.answers[name])
                self.journal.put(key, Score(scores[shown[name]], reply.model))

    def _check_together(self, prompt: Prompt, judge: Respondent, answers: Sequence[str]) -> None:
        """Several answers can match a rule that none of them matches alone, as by their size."""
        barred = self.clearance.permit(prompt, [*prompt.references, *answers]).barred
        if judge.name in barred:
            raise CallFailed(barred[judge.name], 400)


def _verdict_key(judge: Respondent, prompt: Prompt, answer: Answer) -> object:
    return "score", judge.identity, prompt.text, prompt.references, answer.text


def _batches(items: list[T]) -> list[list[T]]:
    return [items[at : at + MOST_ANSWERS] for at in range(0, len(items), MOST_ANSWERS)]
