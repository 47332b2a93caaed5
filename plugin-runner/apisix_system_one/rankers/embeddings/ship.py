"""Makes the files in shipped/, from the library and the default model.

python -m apisix_system_one.rankers.embeddings.ship
"""

from __future__ import annotations

import asyncio

import numpy as np

from . import arrays
from .hub import DEFAULT_MODEL
from .library import read_library
from .local import load_model
from .space import fit_space, texts_to_embed
from .static import Tokens, find_tokens, fit_static, make_tokens
from .store import stamped
from .wording import fit_wording


def main() -> None:
    library = read_library()
    arrays.write(arrays.SHIPPED / "wording.npz", fit_wording(library))
    model = load_model(DEFAULT_MODEL)
    vectors = np.stack(model.encode_all(texts_to_embed(library)))
    arrays.write(arrays.SHIPPED / "space.npz", stamped(fit_space(library, vectors), model.probe))
    table = find_tokens(model) if (arrays.SHIPPED / "tokens.npz").exists() else None
    if table is None:
        table = asyncio.run(make_tokens(model))
        arrays.write(arrays.SHIPPED / "tokens.npz", table)
    static = fit_static(Tokens(model.tokenize, table), model.probe)
    arrays.write(arrays.SHIPPED / "static.npz", static)


if __name__ == "__main__":
    main()
