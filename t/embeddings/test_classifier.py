"""From vectors to probabilities, with the mock's vectors and no network."""

import numpy as np
import pytest

from apisix_system_one.rankers.base import Option
from apisix_system_one.rankers.embeddings.classifier import Classifier
from apisix_system_one.rankers.embeddings.encoder import unit
from apisix_system_one.rankers.embeddings.prototypes import Prototypes
from apisix_system_one.rankers.embeddings.ridge import fit_ridge
from t.embeddings.options import OPTIONS
from t.mocks.embeddings import embed


def fitted(options, embed=embed):
    prototypes = Prototypes(options)
    classifier = Classifier(prototypes, np.float32([embed(text) for text in prototypes.texts]))
    return lambda text, temperature=1: classifier.probabilities(
        text, np.float32(embed(text)), temperature
    )


def test_ridge_agrees_with_a_direct_solver():
    random = np.random.default_rng(0)
    rows, classes = random.standard_normal((60, 20)), np.arange(60) % 3
    weights = random.uniform(0.1, 2, 60)
    found, centre = fit_ridge(np.float32(rows), classes, np.float32(weights), 2)
    centred = rows - np.average(rows, axis=0, weights=weights)
    weighted = centred.T * weights
    wanted = np.linalg.solve(weighted @ centred + 2 * np.eye(20), weighted @ np.eye(3)[classes])
    assert found == pytest.approx(wanted, abs=2e-3)
    assert rows - centre == pytest.approx(centred, abs=1e-5)


def test_temperature_flattens_and_keeps_the_order():
    cold, usual, warm = (fitted(OPTIONS)("a soup", t) for t in (1e-40, 1, 5))
    assert cold.max() == 1 > usual.max() > warm.max()
    assert list(usual.argsort()) == list(warm.argsort())


def test_a_model_that_crowds_its_vectors_is_as_sure_as_any():
    def crowded(text):
        return unit(np.append(embed(text), 3))

    text = "find a recipe"
    assert fitted(OPTIONS, crowded)(text) == pytest.approx(fitted(OPTIONS)(text), abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        [Option("only", "Everything.")],
        [Option("-", "."), Option("_", "?", (" ",))],
        [Option("a", "Never anything", ("same",)), Option("b", "except", ("same",))],
    ],
)
@pytest.mark.parametrize("text", ["x", " ", "😀", "\0", "a" * 32_000])
def test_odd_options_and_texts_still_give_probabilities(options, text):
    assert fitted(options)(text).sum() == pytest.approx(1)


def test_a_server_that_gives_every_text_one_vector():
    assert fitted(OPTIONS, lambda text: unit(np.ones(8)))("a soup recipe").argmax() == 0


def test_what_a_description_excludes_does_not_attract():
    options = [Option("a", "Sport, but not tennis or golf."), Option("b", "Tennis.")]
    assert not any("golf" in row.text for row in Prototypes(options).described)
    assert fitted(options)("tennis")[1] > 0.9
