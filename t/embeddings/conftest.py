from contextlib import closing

import pytest

from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings import EmbeddingRanker, fetch_model
from apisix_system_one.route.options import Embeddings
from t.embeddings.options import OPTIONS
from t.mocks.embeddings import MockEmbeddings


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def provider():
    with MockEmbeddings() as server:
        yield server


@pytest.fixture
async def ranker():
    """A function from a route's `embeddings`, and options, to their ranker."""
    with closing(Client()) as client:
        yield lambda conf, options=OPTIONS: EmbeddingRanker(
            Embeddings.model_validate(conf), options, client, ssl_verify=True
        )


@pytest.fixture(scope="session")
def model_folder():
    try:
        return fetch_model()
    except RankerError as error:
        if "model hub" not in str(error):
            raise
        pytest.skip(str(error))
