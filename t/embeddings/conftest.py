from contextlib import closing

import pytest

from apisix_system_one.network.http_client import Client
from apisix_system_one.rankers.base import RankerError
from apisix_system_one.rankers.embeddings import DEFAULT_MODEL, EmbeddingRanker, fetch_model
from apisix_system_one.rankers.embeddings.local import load_model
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
        yield lambda conf, options=OPTIONS, **more: EmbeddingRanker(
            Embeddings.model_validate(conf), options, client, ssl_verify=True, **more
        )


@pytest.fixture(scope="session")
def model_folder():
    try:
        return fetch_model()
    except RankerError as error:
        if "model hub" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def model(model_folder):
    """It stays loaded for as long as anything refers to it."""
    return load_model(DEFAULT_MODEL)
