"""Finds examples, a temperature and a threshold, from the cases that were not set aside."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.conversation import read_conversation
from apisix_system_one.policy.planner import Planner, Situation
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings.classifier import Classifier, softmax
from apisix_system_one.rankers.embeddings.prototypes import Prototypes
from apisix_system_one.rankers.embeddings.store import open_library
from apisix_system_one.rankers.grouping import group_instances

from ..console import Failure
from ..evaluation.offline import chat_request, with_options
from ..evaluation.vectors import Vectors
from .changes import MAX_EXAMPLES, Changes, as_example
from .labels import likeness

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from apisix_system_one.conversation import Conversation
    from apisix_system_one.rankers.embeddings.encoder import Array
    from apisix_system_one.route.options import Embeddings
    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.cases import Case
    from ..evaluation.trial import Examiner

MOST_CASES = 5000
FEWEST_TO_CALIBRATE = 30

_FOLDS = 5
_TEMPERATURES = [step / 20 for step in range(10, 81)]
_THRESHOLDS = [step / 20 for step in range(20)]


@dataclass
class _Lesson:
    case: Case
    conversation: Conversation
    example: str
    """Empty if it may not become one."""
    probabilities: Mapping[str, float] | None = None
    """By option, from a ranker that has not seen this case."""


class Search:
    """It may be run on several sets of cases, and embeds each text once."""

    def __init__(self, conf: RouterConf, examiner: Examiner, secrets: Sequence[str]) -> None:
        self._conf = conf
        self._examiner = examiner
        self._secrets = secrets
        self._grouping = group_instances(conf)
        self._options = [option.name for option in self._grouping.flat_options()]
        self.notes: list[str] = []
        """Of the last run."""

    @cached_property
    def _vectors(self) -> Vectors:
        return Vectors(self._conf, self._examiner.client, whole=False)

    async def run(self, cases: Sequence[Case]) -> Changes:
        self.notes = []
        if len(cases) > MOST_CASES:
            self.notes.append(f"It learnt from {MOST_CASES:,} of {len(cases):,} cases.")
        lessons = [self._lesson(case) for case in cases[:MOST_CASES]]
        lessons = [lesson for lesson in lessons if lesson.conversation.text]
        changes, options = Changes(), self._conf.system_one_opts
        if options.embeddings is None:
            self.notes.append("Only embeddings use examples and a temperature; the route has none.")
        elif lessons:
            await self._embed(lessons)
            await asyncio.to_thread(self._teach, options.embeddings, lessons, changes)

        fallback = self._grouping.option_of[self._conf.fallback]
        if len(lessons) < FEWEST_TO_CALIBRATE:
            self.notes.append(
                f"Temperature and threshold stay: they need {FEWEST_TO_CALIBRATE} cases to learn"
                " from."
            )
        elif all(self._label(lesson) != fallback for lesson in lessons):
            self.notes.append("The threshold stays, since no case expects the fallback.")
        else:
            if options.endpoint is not None:
                await self._ask_system_one(lessons)
            changes.threshold = self._best_threshold(lessons)
        return changes

    def _lesson(self, case: Case) -> _Lesson:
        options = self._conf.system_one_opts
        conversation = read_conversation(chat_request(case.prompt), options, count_tokens=True)
        leaks = any(secret in case.prompt for secret in self._secrets)
        return _Lesson(case, conversation, "" if leaks else as_example(case.prompt, self._conf))

    def _label(self, lesson: _Lesson) -> str:
        return self._grouping.option_of[lesson.case.expected or ""]

    async def _embed(self, lessons: Sequence[_Lesson]) -> None:
        vectors = self._vectors
        own = (text for each in lessons for text in (each.conversation.text, each.example) if text)
        await vectors.add([*_prototypes(self._conf).texts, *own])
        try:
            self._library = await vectors.patience.call(lambda: open_library(vectors.encoder))
        except RankerError as error:
            raise Failure(f"cannot embed the library of kinds: {error}") from None

    def _teach(self, embeddings: Embeddings, lessons: list[_Lesson], changes: Changes) -> None:
        """The temperature is fitted across folds, since a case that is an example looks easy."""
        labels = np.array([self._options.index(self._label(lesson)) for lesson in lessons])
        was_right = self._log_odds({}, lessons).argmax(axis=1) == labels
        changes.learnt = self._choose_examples(lessons, was_right.tolist())
        if len(lessons) < FEWEST_TO_CALIBRATE:
            return
        log_odds = np.zeros((len(lessons), len(self._options)), dtype=np.float32)
        for fold in range(_FOLDS):
            rest = [at for at in range(len(lessons)) if at % _FOLDS != fold]
            examples = self._choose_examples([lessons[at] for at in rest], was_right[rest].tolist())
            log_odds[fold::_FOLDS] = self._log_odds(examples, lessons[fold::_FOLDS])

        def surprise(temperature: float) -> float:
            given = softmax(log_odds, temperature)[np.arange(len(labels)), labels]
            return float(-np.log(given + 1e-3).mean())  # a few wrong labels must not decide

        temperature = min(_TEMPERATURES, key=surprise)
        changes.temperature = None if temperature == embeddings.temperature else temperature
        for lesson, row in zip(lessons, softmax(log_odds, temperature).tolist(), strict=True):
            lesson.probabilities = dict(zip(self._options, row, strict=True))

    def _choose_examples(
        self, lessons: Sequence[_Lesson], was_right: Sequence[bool]
    ) -> dict[str, list[str]]:
        """Where room is short, half of it goes to the prompts that the route got wrong."""
        hits = [each for each, right in zip(lessons, was_right, strict=True) if right]
        misses = [each for each, right in zip(lessons, was_right, strict=True) if not right]
        known = {likeness(text) for each in self._conf.instances for text in each.examples or ()}
        chosen = {}
        for instance in self._conf.instances:
            kinds = (
                [each.example for each in kind if each.case.expected == instance.name]
                for kind in (misses, hits)
            )
            offered = dict.fromkeys(filter(None, chain(*zip_longest(*kinds))))
            fresh = [text for text in offered if likeness(text) not in known]
            room = MAX_EXAMPLES - len(instance.examples or ())
            full = f"{instance.name} has {MAX_EXAMPLES} examples; remove some to make room."
            if fresh and not room and full not in self.notes:
                self.notes.append(full)
            if fresh[:room]:
                chosen[instance.name] = fresh[:room]
        return chosen

    def _log_odds(self, examples: dict[str, list[str]], lessons: Sequence[_Lesson]) -> Array:
        conf = Changes(learnt=examples).applied_to(self._conf)
        prototypes = _prototypes(conf)
        classifier = Classifier(prototypes, self._vectors.of(prototypes.texts), self._library)
        texts = [lesson.conversation.text for lesson in lessons]
        return np.stack(list(map(classifier.log_odds, texts, self._vectors.of(texts))))

    async def _ask_system_one(self, lessons: Sequence[_Lesson]) -> None:
        """Its answers are only scored against the labels, to place the threshold."""
        sure = self._conf.system_one_opts.hybrid_threshold
        unsure = [e for e in lessons if not e.probabilities or max(e.probabilities.values()) < sure]
        conf = with_options(self._conf, embeddings=None)
        trials = await self._examiner.run(conf, [each.case for each in unsure], "Asking System One")
        for lesson, trial in zip(unsure, trials, strict=True):
            ranking = trial.decision.ranking
            lesson.probabilities = ranking.probabilities if ranking else None

    def _best_threshold(self, lessons: Sequence[_Lesson]) -> float | None:
        current = self._conf.system_one_opts.threshold
        candidates = {each.name: each for each in self._conf.instances}
        anywhere = Situation(lessons[0].conversation, candidates, "", explains=False)

        def right(threshold: float) -> int:
            conf = with_options(self._conf, threshold=threshold, top_k=1)
            planner, count = Planner(conf, self._grouping), 0
            for lesson in lessons:
                if lesson.probabilities:
                    by_instance = planner.by_instance(lesson.probabilities)
                    order, _ = planner.ranked(by_instance, anywhere)
                    count += self._grouping.option_of[order.instances[0]] == self._label(lesson)
            return count

        best = max({*_THRESHOLDS, current}, key=lambda t: (right(t), -abs(t - current), t))
        return None if best == current else best


def _prototypes(conf: RouterConf) -> Prototypes:
    grouping = group_instances(conf)
    return Prototypes(grouping.flat_options(), grouping.fallback)
