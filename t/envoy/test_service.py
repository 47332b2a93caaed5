"""`system-one-runner ext-proc` as a process, and as a gRPC server."""

import json
import signal
import subprocess

import grpc
import pytest
import uvloop
from envoy.service.ext_proc.v3.external_processor_pb2 import ProcessingRequest
from envoy.service.ext_proc.v3.external_processor_pb2_grpc import ExternalProcessorStub
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from apisix_system_one.gateways.builtin.route import LiveRoute as BuiltInRoute
from apisix_system_one.gateways.envoy.live import LiveRoute
from apisix_system_one.gateways.envoy.server import Processor
from apisix_system_one.plan import Request
from apisix_system_one.route.files import load_route
from apisix_system_one.runtime.services import open_services
from apisix_system_one.runtime.settings import Settings
from t.polling import eventually
from t.processes import script

SENT = {":method": "POST", ":path": "/v1/chat/completions", "x-llm-route": "b"}
HEADERS = ProcessingRequest(
    request_headers={
        "headers": {"headers": [{"key": k, "raw_value": v.encode()} for k, v in SENT.items()]}
    }
)


@pytest.fixture
def channel(serve, gateway):
    serve()
    address, options = f"127.0.0.1:{gateway.service_port}", [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(address, options) as channel:
        yield channel


@pytest.mark.parametrize("service", ["", "envoy.service.ext_proc.v3.ExternalProcessor"])
def test_the_standard_health_service_answers(channel, gateway, service):
    health = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=20)
    assert health.status == HealthCheckResponse.SERVING
    healthy = "cluster.ext_proc.membership_healthy: 1"
    eventually(lambda: healthy in gateway.admin("/stats").text, "Envoy to agree")


@pytest.mark.parametrize(
    "second", [{"request_body": {"body": b'{"mess'}}, {"response_headers": {}}], ids=repr
)
def test_a_wrong_mode_is_noticed_though_envoy_does_not_name_it(channel, second):
    messages = iter([HEADERS, ProcessingRequest(**second)])
    _, refusal = ExternalProcessorStub(channel).Process(messages, timeout=20)
    assert b"request_body_mode must be BUFFERED" in refusal.immediate_response.body


@pytest.mark.parametrize("kind", [LiveRoute, BuiltInRoute])
def test_a_rest_that_is_given_to_a_live_route_keeps_the_instance_out_of_plans(
    block, tmp_path, kind
):
    async def run():
        async with open_services(Settings()) as services:
            route = kind(load_route(file), services)
            if kind is LiveRoute:
                route.rest("a", 60)
            else:
                route.start(None)
                route.health["a"].rest(60)
            plan = await route.router.plan(Request(b'{"messages": []}', "openai-chat"))
            return route.state("a"), route.state("b"), plan.instances + plan.reserves

    (file := tmp_path / "route.json").write_text(json.dumps({"ai-proxy-multi": block()}))
    resting, other, planned = uvloop.run(run())
    assert (resting, other) == ("limited", "up")
    assert "b" in planned
    assert "a" not in planned


def test_a_bug_leaves_no_routing_header_and_no_prompt_in_the_log(block, tmp_path, caplog):
    class Stream(list):
        sent = (HEADERS, ProcessingRequest(request_body={"body": b"{}", "end_of_stream": True}))

        async def read(self):
            return self.sent[len(self)]

        async def write(self, message):
            self.append(message)

    prompt = "PROMPT-MARK"

    async def broken(_):
        raise ValueError(prompt)

    async def run():
        async with open_services(Settings()) as services:
            route = LiveRoute(load_route(file), services)
            route.router.plan = broken
            await Processor(route).Process(None, stream)

    file, stream = tmp_path / "route.json", Stream()
    file.write_text(json.dumps({"ai-proxy-multi": block()}))
    uvloop.run(run())
    [answer] = stream
    assert answer.request_headers.response.header_mutation.remove_headers == ["x-llm-route"]
    assert "ValueError" in caplog.text
    assert prompt not in caplog.text


def test_a_bad_file_at_reload_keeps_the_old_route(serve, gateway):
    client = serve()
    gateway.file.write_text("{")
    gateway.service.signal(signal.SIGHUP)
    eventually(lambda: "keeping the old route" in gateway.logs(), "the complaint")
    assert client.ask().instance == "a"


def test_it_stops_in_good_order(serve, gateway):
    serve().ask()
    gateway.service.stop()
    assert gateway.service.popen.returncode == 0
    assert "Traceback" not in gateway.logs()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("file", "nowhere.yaml"), ("port", "the port is taken"), ("plugin", "lacks the plugin cors")],
)
def test_it_refuses_to_start_in_one_line(serve, gateway, tmp_path, fault, reason):
    serve()
    route = json.loads(gateway.file.read_text())
    route["plugins"] |= {"cors": {}} if fault == "plugin" else {}
    (tmp_path / "route.json").write_text(json.dumps(route))
    file = tmp_path / ("nowhere.yaml" if fault == "file" else "route.json")
    listen = f"127.0.0.1:{gateway.service_port}"
    command = [script("system-one-runner"), "ext-proc", file, "--listen", listen]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    [line] = result.stderr.splitlines()
    assert (result.returncode, reason in line) == (2, True), line
