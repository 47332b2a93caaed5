"""The embeddings ranker: it is fitted once, in the background, and then ranks each text.

With a local model a cheap first stage ranks first, and the model runs only if that is unsure.
The cheap ranking also stands in, as `degraded`, while the model is busy or the route is new.
"""

from __future__ import annotations

import asyncio
import weakref
from typing import TYPE_CHECKING

from ...conversation.text import cut
from ..base import Ranking
from .api import ApiEncoder
from .encoder import softmax
from .fitting import Fitting
from .hub import model_name
from .language import is_foreign
from .local import LocalEncoder
from .meaning import Meaning, meaning_of
from .wording import load_wording

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...network.http_client import Client
    from ...route.options import Embeddings, Options
    from ..base import Option
    from ..grouping import Grouping
    from .classifier import Verdict
    from .encoder import Encoder
    from .fitting import Quick
    from .library import Kind

FIRST_PAUSE_SECONDS = 2.0
SETTLED = 0.8
"""The cheap stage's best probability from which the model is not asked."""

# How long a request waits for the model to start on it. Only a caller with much time, such as an
# evaluation, waits longer than the least.
_LEAST_PATIENCE_SECONDS = 0.1
_PATIENCE_SHARE = 0.02
_MOST_PATIENCE_SHARE = 0.5
LONG = 200  # characters. A shorter text has too few tokens to be ranked without its n-grams
_SKIMMED = 99  # characters from both ends, which are too few to be read in parts


def build(options: Options, grouping: Grouping, client: Client) -> EmbeddingRanker:
    conf = options.embeddings
    assert conf is not None
    return EmbeddingRanker(
        conf,
        grouping.flat_options(),
        client,
        ssl_verify=options.ssl_verify if conf.ssl_verify is None else conf.ssl_verify,
        fallback=grouping.fallback,
        keeps_prompts=bool(options.cache_ttl),
    )


def open_encoder(
    conf: Embeddings,
    client: Client,
    ssl_verify: bool,
    keeps_prompts: bool = True,
    *,
    whole: bool = False,
) -> Encoder:
    """With `whole`, a text's vector is the model's own for it, not the mean of its views."""
    if conf.provider == "local":
        return LocalEncoder(model_name(conf.model), whole=whole)
    return ApiEncoder(conf, client, ssl_verify, keeps_prompts, whole=whole)


class EmbeddingRanker:
    def __init__(
        self,
        conf: Embeddings,
        options: Sequence[Option],
        client: Client,
        *,
        ssl_verify: bool,
        fallback: str | None = None,
        keeps_prompts: bool = True,
    ) -> None:
        self._encoder = open_encoder(conf, client, ssl_verify, keeps_prompts)
        self.is_local = isinstance(self._encoder, LocalEncoder)
        self._names = [option.name for option in options]
        self._fallback = fallback
        self._temperature = conf.temperature
        self._fitting = Fitting(self._encoder, options, fallback, FIRST_PAUSE_SECONDS)
        weakref.finalize(self, self._fitting.stop)

    async def prepare(self) -> None:
        await self._fitting.finished()

    async def rank(self, text: str, deadline: float) -> Ranking:
        """The breaker around every ranker enforces the deadline."""
        if not self._fitting.is_done:
            self._fitting.start()
        if isinstance(self._encoder, LocalEncoder):
            return await self._rank_here(self._encoder, text, deadline)
        full = self._fitting.full or await self._fitting.usable()
        vector, tokens = await self._encoder.encode_prompt(text)
        return self._ranking(full.judge(load_wording().read(text), vector), tokens=tokens)

    async def meaning(self) -> Meaning:
        return meaning_of(await self._fitting.finished(), self._names, self._fallback)

    async def kinds_of(self, text: str) -> list[tuple[Kind, float]]:
        """The three likeliest, with their probabilities."""
        space = (await self._fitting.finished()).library
        if space is None:
            return []
        vector, _ = await self._encoder.encode_prompt(text)
        shares = space.kinds(load_wording().read(text), vector)
        return [(space.library.kinds[at], float(shares[at])) for at in (-shares).argsort()[:3]]

    async def _rank_here(self, encoder: LocalEncoder, text: str, deadline: float) -> Ranking:
        fitting = self._fitting
        if fitting.full is None:
            if (spare := _patience(deadline) - _LEAST_PATIENCE_SECONDS) > 0:
                await asyncio.wait([fitting.start()], timeout=min(spare, 3600))
            if fitting.full is None and (sketch := await fitting.sketch(encoder)) is not None:
                verdict = sketch.judge(load_wording().read(text), sketch.encode(text))
                return self._ranking(verdict, degraded=True)
        full = fitting.full or await fitting.usable()
        quick, patience = fitting.quick, _patience(deadline)
        if encoder.is_flooded(patience) and quick is not None and len(text) > LONG:
            return self._ranking(_in_a_hurry(quick, text), degraded=True)
        reading, guess = load_wording().read(text), None
        if quick is not None:
            guess = quick.classifier.judge(reading, quick.encode(text))
            # A multilingual model reads other languages far better than its single tokens do.
            reads_better = reading.is_foreign and full.library and full.library.reads_foreign > 0.5
            if _is_settled(guess) and not reads_better:
                return self._ranking(guess)
        vector = await encoder.encode_soon(text, patience)
        if vector is None:
            return self._ranking(guess or full.judge(reading, None), degraded=True)
        return self._ranking(full.judge(reading, vector))

    def _ranking(self, verdict: Verdict, *, tokens: int = 0, degraded: bool = False) -> Ranking:
        probabilities = softmax(verdict.log_odds, self._temperature).tolist()
        return Ranking(
            dict(zip(self._names, probabilities, strict=True)),
            ranker="embeddings",
            model=self._encoder.model,
            tokens=tokens,
            degraded=degraded,
            says_little=verdict.emptiness > 0.5 and self.is_local,
        )


def _in_a_hurry(quick: Quick, text: str) -> Verdict:
    """In a flood even the cheap stage must hurry, since it runs on the event loop."""
    vector, ends = quick.encode(text), cut(text, _SKIMMED)
    if is_foreign(ends):  # it is the n-grams that read other languages
        return quick.classifier.judge(load_wording().read(ends), vector)
    return quick.classifier.glance(vector)


def _is_settled(guess: Verdict) -> bool:
    """Whether it is sure of the option, and of whether the text says anything."""
    is_clear = not 0.1 < guess.emptiness < 0.9
    return is_clear and softmax(guess.log_odds, 1).max() >= SETTLED


def _patience(deadline: float) -> float:
    left = deadline - asyncio.get_running_loop().time()
    return min(max(_LEAST_PATIENCE_SECONDS, left * _PATIENCE_SHARE), left * _MOST_PATIENCE_SHARE)
