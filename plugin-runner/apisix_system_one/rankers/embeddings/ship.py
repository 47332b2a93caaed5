"""Makes the files in shipped/, from the library and the two models that it ships vectors for.

python -m apisix_system_one.rankers.embeddings.ship [FOLDER OF THE MULTILINGUAL MODEL]
"""

from __future__ import annotations

import sys

import numpy as np

from . import arrays
from .hub import DEFAULT_MODEL, MULTILINGUAL_MODEL
from .library import read_library
from .local import OnnxModel, load_model
from .space import fit_space, texts_to_embed
from .static import Tokens, find_tokens, fit_static
from .store import stamped
from .wording import fit_wording


def ship_space(model: OnnxModel, name: str) -> None:
    library = read_library()
    vectors = np.stack(model.encode_all(texts_to_embed(library)))
    arrays.write(arrays.SHIPPED / name, stamped(fit_space(library, vectors), model.probe))


def main(multilingual: str = MULTILINGUAL_MODEL) -> None:
    arrays.write(arrays.SHIPPED / "wording.npz", fit_wording(read_library()))
    model = load_model(DEFAULT_MODEL)
    ship_space(model, "space.npz")
    table = find_tokens(model)
    assert table is not None, "tokens.npz is never made again: routes hold weights for its vectors"
    static = fit_static(Tokens(model.tokenize, table), model.probe)
    arrays.write(arrays.SHIPPED / "static.npz", static)
    ship_space(load_model(multilingual), "space_multilingual.npz")


if __name__ == "__main__":
    main(*sys.argv[1:])
