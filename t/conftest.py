"""Fixtures for every folder of tests: the mock servers, and the gateways under test."""

import importlib
import shutil
from collections import Counter
from contextlib import ExitStack

import pytest

from t.mocks.llm import MockLLM
from t.mocks.redis_server import RedisServer
from t.mocks.system_one import MockSystemOne

GATEWAYS = ["builtin", "apisix", "envoy"]
LACKS = "it lacks the feature"


def pytest_addoption(parser):
    parser.addoption(
        "--gateway",
        action="append",
        choices=GATEWAYS,
        help="Run the behaviour suite on this gateway only; may be repeated.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*features): skip on a gateway that lacks one")


def _reason(report):
    """The features that a gateway lacks count as one reason."""
    return "".join(report.longrepr[2].removeprefix("Skipped: ").partition(LACKS)[:2])


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """The last line says what was skipped and why, since that can be a large part of the suite."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or not reporter.stats or config.option.collectonly:
        return
    skipped = reporter.stats.get("skipped", ())
    reasons = Counter(_reason(each) for each in skipped)
    why = "; ".join(f"{count} x {' '.join(text.split())}" for text, count in reasons.most_common())
    reporter.write_line(f"Skipped {len(skipped)}: {why}" if skipped else "Nothing was skipped.")


def pytest_generate_tests(metafunc):
    if "gateway_name" in metafunc.fixturenames:
        names = metafunc.config.getoption("gateway") or GATEWAYS
        metafunc.parametrize("gateway_name", names, scope="session")


@pytest.fixture(scope="session")
def running_gateways(tmp_path_factory):
    """A function from a gateway's name to its one object, which it starts on first use."""
    running = {}

    def get(name):
        if name not in running:
            kind = importlib.import_module(f"t.gateways.{name}").GATEWAY
            if reason := kind.unavailable():
                pytest.skip(f"{name}: {reason}")
            running[name] = None
            gateway = kind(tmp_path_factory.mktemp(name))
            stack.callback(gateway.stop)
            gateway.start()
            running[name] = gateway
        assert running[name], f"{name} did not start; see the first test that used it"
        return running[name]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def use_gateway(request, running_gateways):
    """A function from a name to that gateway, ready for this test."""

    def use(name):
        gateway = running_gateways(name)
        for mark in request.node.iter_markers("needs"):
            for feature in mark.args:
                if feature in gateway.lacks:
                    pytest.skip(f"{name}: {LACKS}: {gateway.lacks[feature]}")
        gateway.begin_test()
        request.addfinalizer(gateway.end_test)
        return gateway

    return use


@pytest.fixture
def gateway(use_gateway, gateway_name):
    """Each gateway in turn. A folder about one gateway overrides it with `use_gateway(NAME)`."""
    return use_gateway(gateway_name)


@pytest.fixture
def system_one():
    with MockSystemOne() as server:
        yield server


@pytest.fixture
def llms():
    """Mock LLMs by name. `llms["a"]` starts one on first use."""

    class Started(dict):
        def __missing__(self, name):
            return self.setdefault(name, stack.enter_context(MockLLM(name)))

    with ExitStack() as stack:
        yield Started()


@pytest.fixture
def redis_server(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on PATH")
    server = RedisServer(tmp_path).start()
    yield server
    server.process.kill()
