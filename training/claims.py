"""Makes shipped/judge.npz, the network that weighs the evidence for a description's claims.

    python training/claims.py

Run it after `make vectors`, and only if the evidence has changed or the library's routes have grown
much. It takes some minutes. Check the result with bench/ranker_quality.py.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.rankers.base import Option
from apisix_system_one.rankers.embeddings import DEFAULT_MODEL, arrays, ngrams, space, wording
from apisix_system_one.rankers.embeddings.encoder import unit
from apisix_system_one.rankers.embeddings.evidence import JUDGE, Judge, evidence_of
from apisix_system_one.rankers.embeddings.labelled import (
    DEBATABLE,
    Lessons,
    read_lessons,
    read_routes,
)
from apisix_system_one.rankers.embeddings.library import read_library
from apisix_system_one.rankers.embeddings.local import load_model
from apisix_system_one.rankers.embeddings.prototypes import wish_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from apisix_system_one.rankers.embeddings.encoder import Array
    from apisix_system_one.rankers.embeddings.labelled import Route

    Sample = tuple[Route, Array]

FOLDS = 5
UNITS = 24
PASSES = 6
RATE = 0.01
DEBATED_WEIGHT = 0.3  # of a kind that some option only may claim
NAMED_EVERY = 10  # one route in so many is also shown with its subjects in the instances' names
BLURBS = ("Our best model", "Fast and cheap", "70B, on our own servers", "The new fine-tune")


def shipped(name: str) -> arrays.Arrays:
    with np.load(arrays.SHIPPED / f"{name}.npz") as stored:
        return dict(stored)


def named(route: Route) -> Route:
    """With each short description as its option's name, and one that says nothing in its place."""
    options = [
        Option(it.description, BLURBS[at % len(BLURBS)]) if len(it.description.split()) < 3 else it
        for at, it in enumerate(route.options)
    ]
    return route._replace(options=options)


def samples(encode: Callable[[Sequence[str]], Array], stored: arrays.Arrays) -> Iterator[Sample]:
    """Each route with its evidence, from regressions that have not learned from that route."""
    library, words = read_library(), shipped("wording")
    routes, lessons = read_routes(library), read_lessons(library)
    rarity = ngrams.Rarity.of(words["rarity"].astype(np.float32))
    rows = unit(encode(lessons.texts) - stored["centre"])
    folds = [at % FOLDS for at, route in enumerate(routes) for _ in route.options]
    for fold in range(FOLDS):
        kept = [at for at in range(len(rows)) if at >= len(folds) or folds[at] != fold]
        rest = Lessons([lessons.texts[at] for at in kept], lessons.targets[kept])
        by_words = wording.Wording(words | {"claims": wording.fit_claims(rest, rarity)})
        by_vector = stored | {"claims": space.fit_claims(rows[kept], rest.targets)}
        known = space.Space(library, by_vector)
        own = routes[fold::FOLDS]
        for route in [*own, *map(named, own[::NAMED_EVERY])]:
            wishes = [wish_of(option) for option in route.options]
            texts = [t for it in wishes for t in (it.whole, it.name, *it.phrases, *it.excluded)]
            vectors = dict(zip(texts, encode(texts), strict=True))
            readings = {text: by_words.read(text) for text in texts}
            found = [evidence_of(it, vectors, readings, known, by_words) for it in wishes]
            yield route, np.stack(found)


def slopes(judge: Judge, route: Route, evidence: Array) -> list[Array]:
    """Of the cross-entropy of each kind's owner."""
    odds = np.exp(judge.log_odds(evidence))
    owners = route.targets / np.maximum(route.targets.sum(axis=0), 1)
    errors = odds / (odds.sum(axis=0) + 1) - owners
    errors[:, -1] = (odds / (odds + 1) - route.targets)[:, -1]  # "the rest" is not contested
    errors *= np.where(np.isclose(route.targets, DEBATABLE).any(axis=0), DEBATED_WEIGHT, 1)
    rows, errors = evidence.reshape(errors.size, -1), errors.ravel()
    hidden = judge.hidden(rows)
    inner = np.outer(errors, judge.second) * (hidden > 0)
    return [rows.T @ inner, inner.sum(axis=0), errors @ hidden, errors.sum(keepdims=True)]


def train(found: Sequence[Sample]) -> Judge:
    """By Adam, one route a step."""
    random, width = np.random.default_rng(0), found[0][1].shape[-1]
    start = random.normal(0, width**-0.5, (width, UNITS)), [0] * UNITS, random.normal(0, 0.3, UNITS)
    judge = Judge(*(np.array(each, dtype=np.float32) for each in (*start, [-3])))
    means, squares = ([np.zeros_like(each) for each in judge] for _ in range(2))
    order = np.concatenate([random.permutation(len(found)) for _ in range(PASSES)])
    for step, at in enumerate(order):
        parts = zip(judge, slopes(judge, *found[at]), means, squares, strict=True)
        for weights, slope, mean, square in parts:
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            weights -= RATE * (1 - step / len(order)) * mean / (np.sqrt(square) + 1e-6)
    return judge


def main() -> None:
    model = load_model(DEFAULT_MODEL)
    assert model.static is not None
    # A new route's first claims come from the cheap stage's vectors, so it learns from those too.
    rough = [*samples(model.static.tokens.encode_all, shipped("static"))]
    full = [*samples(lambda texts: np.stack(model.encode_all(texts)), shipped("space"))]
    arrays.write(JUDGE, train(full + rough[::4])._asdict())


if __name__ == "__main__":
    main()
