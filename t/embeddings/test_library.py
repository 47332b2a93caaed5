"""The library of kinds: its files, what ships with it, and how other models come by it."""

import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings import arrays, labelled, space, store
from apisix_system_one.rankers.embeddings import ranker as ranker_module
from apisix_system_one.rankers.embeddings.encoder import unit
from apisix_system_one.rankers.embeddings.labelled import Lessons, columns, read_routes
from apisix_system_one.rankers.embeddings.language import is_foreign
from apisix_system_one.rankers.embeddings.library import Library, read_library
from apisix_system_one.rankers.embeddings.space import texts_to_embed
from t.embeddings.options import best

pytestmark = pytest.mark.anyio

LIBRARY = read_library()


@pytest.mark.parametrize("name", ["wording", "space", "space_multilingual", "static"])
def test_the_shipped_files_were_made_from_todays_library(name):
    with np.load(arrays.SHIPPED / f"{name}.npz") as stored:
        assert stored["digest"] == LIBRARY.digest, (
            "run: python -m apisix_system_one.rankers.embeddings.ship"
        )


def test_no_name_title_or_prompt_occurs_twice():
    prompts = [" ".join(text.lower().split()) for kind in LIBRARY.kinds for text in kind.prompts]
    for texts in (prompts, [k.name for k in LIBRARY.kinds], [k.title for k in LIBRARY.kinds]):
        assert [text for text, times in Counter(texts).items() if times > 1] == []


def test_each_kind_is_claimed_in_the_librarys_routes():
    claims = np.concatenate([route.targets for route in read_routes(LIBRARY)]) == 1
    assert [name for name, at in columns(LIBRARY).items() if claims[:, at].sum() < 3] == []


def test_a_route_with_an_unknown_kind_is_refused(tmp_path, monkeypatch):
    (tmp_path / "routes").mkdir()
    (tmp_path / "routes/own.txt").write_text("a | Bees | bee-keeping |\n*b | Other | the-rest |\n")
    monkeypatch.setattr(labelled, "FOLDER", tmp_path)
    with pytest.raises(ValueError, match=r"own\.txt: .*bee-keeping"):
        read_routes(Library({"all": LIBRARY.kinds}, "own"))


def test_each_kind_has_enough_to_learn_from():
    assert [k.name for k in LIBRARY.kinds if len(k.prompts) < 20 or len(k.descriptions) < 2] == []


def mixed_up(model, prompts):
    """Pairs of kinds whose prompts are as like the other's as they are like their own."""
    rows = [model.static.tokens.encode_all(texts) for texts in prompts.values()]
    centre, sizes = np.concatenate(rows).mean(axis=0), np.array([len(each) for each in rows])
    means = np.stack([unit(each - centre).mean(axis=0) for each in rows])
    between = means @ means.T
    within = (between.diagonal() * sizes - 1) / (sizes - 1)  # without each prompt's own cosine
    found = np.triu(between >= (within + within[:, None]) / 2, 1)
    return [(list(prompts)[first], list(prompts)[second]) for first, second in np.argwhere(found)]


def test_the_model_tells_the_kinds_apart(model):
    prompts = {k.name: [text for text in k.prompts if not is_foreign(text)] for k in LIBRARY.kinds}
    assert mixed_up(model, prompts) == []
    twins = {"poems": prompts["poems"][::2], "twin": prompts["poems"][1::2]}
    assert ("poems", "twin") in mixed_up(model, prompts | twins)


@pytest.fixture
def new_model(provider, model, tmp_path, monkeypatch):
    """A provider whose real model nobody has seen, and a library that is quick to embed."""
    kinds = [
        replace(it, prompts=it.prompts[:1] + it.prompts[-1:], terms={}) for it in LIBRARY.kinds
    ]
    kinds = [replace(it, descriptions=[it.title]) for it in kinds]
    library = Library({"all": kinds}, "brief")
    titles = Lessons(
        [it.title for it in kinds], np.eye(len(kinds), len(columns(library)), dtype="f")
    )
    store.probe_texts()
    monkeypatch.setattr(space, "read_lessons", lambda _: titles)
    monkeypatch.setattr(store, "read_library", lambda: library)
    monkeypatch.setattr(store, "_spaces", {})
    monkeypatch.setattr(arrays, "cache_folder", lambda: tmp_path)
    provider.embed = lambda text: np.float64(model.encode_all([text])[0][::-1])
    return next(text for text in texts_to_embed(library) if text not in store.probe_texts())


async def test_a_provider_embeds_the_library_once(ranker, provider, new_model):
    first, second = ranker(provider.conf), ranker(provider.conf)
    await first.prepare()
    await second.prepare()
    store._spaces.clear()  # as after a restart
    meaning = await ranker(provider.conf).meaning()
    assert provider.texts.count(new_model) == 1
    assert [claim.kind.name for claim in meaning.claims["cooking"]] == ["cooking"]


def test_fitting_a_space_does_not_copy_the_librarys_vectors(monkeypatch):
    monkeypatch.setattr(space, "_STEPS", 1)
    shape = len(texts_to_embed(LIBRARY)), 768
    vectors = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    tracemalloc.start()
    try:
        space.fit_space(LIBRARY, vectors)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * vectors.nbytes
    finally:
        tracemalloc.stop()


async def test_a_damaged_cache_file_is_made_again(ranker, provider, new_model, tmp_path):
    await ranker(provider.conf).prepare()
    store._spaces.clear()
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:5000])
    await ranker(provider.conf).prepare()
    assert provider.texts.count(new_model) == 2


async def test_a_route_ranks_while_its_library_is_missing(ranker, provider, new_model, monkeypatch):
    monkeypatch.setattr(ranker_module, "FIRST_PAUSE_SECONDS", 0)
    provider.status = lambda texts: 503 if new_model in texts else 200
    one = ranker(provider.conf)
    assert await best(one, "How do I roast a duck?") == "cooking"
    with pytest.raises(RankerError, match="503"):
        await one.prepare()
    provider.status = 200
    assert (await one.meaning()).claims["travel"]


async def test_a_provider_with_the_default_model_uses_the_shipped_vectors(ranker, provider, model):
    provider.embed = lambda text: np.float64(model.encode(text))
    ((kind, _), *_) = await ranker(provider.conf).kinds_of("How do I roast a duck?")
    assert kind.name == "cooking"
    assert provider.calls < 10


async def test_a_model_that_matches_no_prompt_with_its_kind_goes_without(ranker, provider):
    one = ranker(provider.conf)
    assert await one.kinds_of("bake a cake") == []
    assert await best(one, "bake a cake") == "cooking"
    assert provider.calls < 10
