"""Many texts' vectors from a route's embedding model. Each text is paid for once."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.quality import encoder_for

from ..console import Failure
from .patience import Patience
from .trial import progress_bar

if TYPE_CHECKING:
    from collections.abc import Iterable

    from apisix_system_one.network.http_client import Client
    from apisix_system_one.rankers.embeddings.encoder import Array
    from apisix_system_one.route.router_conf import RouterConf

_TEXTS_A_STEP = 256


class Vectors:
    def __init__(self, conf: RouterConf, client: Client, *, whole: bool = True) -> None:
        """Without `whole`, a text is embedded as the embeddings ranker does it, by its views."""
        self.encoder = encoder_for(conf.system_one_opts, client, whole=whole)
        self.patience = Patience()
        self._known: dict[str, Array] = {}

    async def add(self, texts: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        with progress_bar() as progress:
            bar = progress.add_task("Embedding", total=len(new))
            for start in range(0, len(new), _TEXTS_A_STEP):
                some = new[start : start + _TEXTS_A_STEP]
                try:
                    rows = await self.patience.call(partial(self.encoder.encode_prototypes, some))
                except RankerError as error:
                    raise Failure(f"cannot embed the cases: {error}") from None
                self._known.update(zip(some, rows, strict=True))
                progress.advance(bar, len(some))

    def of(self, texts: Iterable[str]) -> Array:
        """A row for each of these texts, which were added before."""
        return np.stack([self._known[text] for text in texts])
