"""Makes conversation/lexicon.npz, the table by which follow-ups and greetings are recognised.

    python training/follow_ups.py MODEL_FOLDER

MODEL_FOLDER has `tokenizer.json` and `onnx/model_quantized.onnx` of the multilingual embedding
model paraphrase-multilingual-MiniLM-L12-v2 (Apache-2.0). The model is needed only here.

A few thousand turns hold too few words to learn a weight for each. So every piece of the model's
vocabulary is embedded, and a piece gets its weight from the pieces in turns/ that mean much the
same, in whatever language. The first run takes about ten minutes, and saves the vectors in
MODEL_FOLDER; later runs take about five or two. Check the result with bench/follow_ups.py.
"""

from __future__ import annotations

import argparse
import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import yaml

from apisix_system_one.conversation import lexicon

Array = np.ndarray[Any, np.dtype[Any]]

TURNS = Path(__file__).with_name("turns")
# Pieces in Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Thai and CJK, and a few signs.
USEFUL = re.compile(
    "▁?[a-z\u00df-\u024f\u1e00-\u1eff\u0370-\u04ff\u0590-\u06ff\u0900-\u097f\u0e00-\u0e7f"
    "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+|▁?[?0-9:=+*^!,'\"]"
)
START, END = 0, 2  # the model's ids of the tokens around a text
COMMON = 30_000  # pieces whose mean is the centre of all vectors
SHARPNESS = 2.5  # how quickly a piece's influence on another falls with their distance
TRAIT_SHARE, SHAPE_SHARE, OPENING_SHARE, PAIR_SHARE, PENALTY = 0.2, 0.1, 0.12, 0.5, 0.4
THRESHOLD = 0.07  # cross-validation on turns/ misses both kinds about equally often here
ROUNDS = 15
BATCH = 256


def read_vocabulary(folder: Path) -> dict[str, tuple[int, float]]:
    """By lower-case piece, the id and log frequency of its commonest spelling, commonest first."""
    listed = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    vocabulary: dict[str, tuple[int, float]] = {}
    for id, (piece, frequency) in sorted(enumerate(listed), key=lambda entry: -entry[1][1]):
        if USEFUL.fullmatch(piece.lower()):
            vocabulary.setdefault(piece.lower(), (id, frequency))
    return vocabulary


def embed(folder: Path, ids: list[int]) -> Array:
    session = onnxruntime.InferenceSession(folder / "onnx/model_quantized.onnx")
    vectors = []
    for start in range(0, len(ids), BATCH):
        batch = np.array([[START, id, END] for id in ids[start : start + BATCH]])
        feed = {"input_ids": batch, "attention_mask": batch * 0 + 1, "token_type_ids": batch * 0}
        inputs = {each.name: feed[each.name] for each in session.get_inputs()}
        vectors.append(session.run(None, inputs)[0].mean(axis=1))
    return np.concatenate(vectors)


class Pieces:
    """How alike any two pieces are, in meaning and in traits such as rarity."""

    def __init__(self, folder: Path) -> None:
        vocabulary = read_vocabulary(folder)
        self.rows = {piece: row for row, piece in enumerate(vocabulary)}
        ids, frequencies = zip(*vocabulary.values(), strict=True)
        saved = folder / "piece-vectors.npy"
        if not saved.exists():
            np.save(saved, embed(folder, list(ids)))
        vectors = np.load(saved)
        vectors -= vectors[:COMMON].mean(axis=0)
        lengths = np.linalg.norm(vectors, axis=1)  # a word with a subject lies far from the centre
        self._directions = vectors / lengths[:, None]
        traits = (
            (lengths - lengths.mean()) / lengths.std(),
            (np.array(frequencies) + 10) / 2,
            [piece.startswith(lexicon.WORD_START) for piece in vocabulary],
            np.ones(len(ids)),
        )
        self._traits = np.column_stack(traits).astype(np.float32)

    def likeness(self, some: Array, others: Array) -> Array:
        cosines = self._directions[some] @ self._directions[others].T
        traits = self._traits[some] @ self._traits[others].T
        return np.asarray(np.exp(SHARPNESS * (cosines - 1)) + TRAIT_SHARE * traits)


def fit(kernel: Array, is_yes: Array) -> Array:
    """Kernel ridge regression in which both answers weigh the same and a clear turn is no error."""
    labels = np.where(is_yes, 1, -1).astype(np.float32)
    counts = np.where(is_yes, is_yes.sum(), (~is_yes).sum())
    inverse = np.linalg.inv(kernel + np.diag(PENALTY * counts / counts.max()).astype(np.float32))
    targets = labels
    for _ in range(ROUNDS):
        scores = kernel @ (inverse @ targets)
        targets = np.where(scores * labels > 1, scores, labels)
    return np.asarray(inverse @ targets)


def pair_counts(split: list[list[str]]) -> dict[int, tuple[list[int], Array]]:
    """For each slot, the turns that have its pair, and how much of each turn the pair is."""
    shares: dict[int, dict[int, float]] = defaultdict(dict)
    for place, pieces in enumerate(split):
        slots = lexicon.pair_slots(map(lexicon.key_of, pieces)) if pieces else []
        for slot, count in Counter(slots).items():
            shares[slot][place] = count / np.sqrt(len(pieces))
    return {slot: (list(each), np.array([*each.values()])) for slot, each in shares.items()}


def train(pieces: Pieces, turns: list[tuple[str, str]]) -> tuple[Array, Array]:
    """Follow-up, greeting and opening weights for each piece and then each shape; pair weights."""
    split = [
        [piece for word in lexicon.words_in(text) for piece in lexicon.pieces_of(word, pieces.rows)]
        for text, _ in turns
    ]
    seen = np.unique([pieces.rows[piece] for each in split for piece in each])
    counts, openings = np.zeros((2, len(turns), len(seen)), np.float32)
    shapes = np.zeros((len(turns), len(lexicon.SHAPES)), np.float32)
    for place, ((text, _), each) in enumerate(zip(turns, split, strict=True)):
        columns = np.searchsorted(seen, [pieces.rows[piece] for piece in each])
        np.add.at(counts[place], columns, 1 / np.sqrt(len(each) or 1))
        openings[place, columns[:1]] = 1
        shapes[place] = np.isin(lexicon.SHAPES, lexicon.shape_of(text, len(each)))
    kinds = np.array([kind for _, kind in turns])
    likeness = pieces.likeness(seen, seen)
    kernel = counts @ likeness @ counts.T + SHAPE_SHARE * shapes @ shapes.T
    greeting = fit(kernel, kinds == "greetings")

    # Only the follow-up score heeds the order of the pieces.
    first, has_first = openings.argmax(axis=1), openings.max(axis=1)
    kernel += OPENING_SHARE * likeness[np.ix_(first, first)] * np.outer(has_first, has_first)
    pairs = pair_counts(split)
    for places, shares in pairs.values():
        kernel[np.ix_(places, places)] += PAIR_SHARE * np.outer(shares, shares)
    follow_up = fit(kernel, kinds != "new_questions")

    duals = np.column_stack([follow_up, greeting])
    by_piece = np.column_stack([counts.T @ duals, OPENING_SHARE * openings.T @ follow_up])
    batches = np.array_split(np.arange(len(pieces.rows)), 100)
    weights = [pieces.likeness(batch, seen) @ by_piece for batch in batches]
    by_shape = np.pad(SHAPE_SHARE * shapes.T @ duals, ((0, 0), (0, 1)))
    by_shape[lexicon.SHAPES.index("#any"), 0] -= THRESHOLD
    by_pair = np.zeros(lexicon.PAIR_SLOTS)
    for slot, (places, shares) in pairs.items():
        by_pair[slot] = PAIR_SHARE * shares @ follow_up[places]
    return np.concatenate([*weights, by_shape]), by_pair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model_folder", type=Path)
    pieces = Pieces(parser.parse_args().model_folder)
    turns = [
        (text, kind)
        for path in sorted(TURNS.glob("*.yaml"))
        for kind, texts in yaml.safe_load(path.read_bytes()).items()
        for text in texts
    ]
    weights, pairs = train(pieces, turns)
    # Of two pieces with one checksum, the commoner stays.
    checksums = np.array([*map(lexicon.key_of, (*pieces.rows, *lexicon.SHAPES))], np.uint32)
    keys, rows = np.unique(checksums, return_index=True)
    unit = max(np.abs(weights).max(), np.abs(pairs).max()) / 127
    np.savez_compressed(
        lexicon.TABLE,
        key_gaps=np.diff(keys, prepend=np.uint32(0)),  # small numbers compress better
        weights=np.ascontiguousarray(np.round(weights[rows] / unit).astype(np.int8).T),
        pairs=np.round(pairs / unit).astype(np.int8),
        unit=unit,
    )
    print(f"Wrote {len(keys)} pieces, learned from {len(turns)} turns, to {lexicon.TABLE}.")


if __name__ == "__main__":
    main()
