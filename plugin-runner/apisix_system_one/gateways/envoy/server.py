"""The gRPC service's life: listen, reload the route on SIGHUP, and drain at the end."""

from __future__ import annotations

import asyncio
import logging
import traceback
from typing import TYPE_CHECKING

import grpc
from envoy.service.accesslog.v3 import als_pb2_grpc
from envoy.service.ext_proc.v3 import external_processor_pb2, external_processor_pb2_grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ...route.plugin import PluginConf
from ...runtime.services import SetupError, open_services
from ..shared.loading import BadRoute, Follower, loading, until_stopped
from . import messages
from .breaks import Breaks
from .contract import FAILS_CLOSED
from .exchange import Exchange
from .judge import Judge
from .live import LiveRoute

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...route.files import RouteObject
    from ...runtime.services import Services
    from ...runtime.settings import Settings
    from .messages import Message

log = logging.getLogger(__name__)

SERVICE = external_processor_pb2.DESCRIPTOR.services_by_name["ExternalProcessor"].full_name
DRAIN_SECONDS = 5  # then Envoy goes on without the service
_ENVELOPE_BYTES = 1024 * 1024  # for all of a message but its body


class Processor:
    """Serves one route at a time. A request stays with the route that it began on."""

    def __init__(self, route: LiveRoute) -> None:
        self.route = route

    async def Process(self, _: object, stream: grpc.aio.ServicerContext[Message, Message]) -> None:
        route = self.route
        exchange = Exchange(route, fails_closed=route.restrictions.narrow and _fails_closed(stream))
        try:
            message = await stream.read()
            if message is not grpc.aio.EOF and (terms := messages.judging(message)):
                return await _judge(Judge(message, terms), stream)
            # Ending the stream in good order lets Envoy go on with the request by itself.
            while message is not grpc.aio.EOF:
                await stream.write(await exchange.answer(message))
                message = grpc.aio.EOF if exchange.done else await stream.read()
        except grpc.aio.BaseError:
            pass  # Envoy has stopped waiting, or its client has left
        except Exception as error:
            # An error's own text may quote a key or a prompt; its type and place cannot.
            kind, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            route.log.warning(kind, "a request failed with %s:\n%s", kind, place)
        finally:
            exchange.finish()


def _fails_closed(stream: grpc.aio.ServicerContext[Message, Message]) -> bool:
    return any(tuple(each) == (FAILS_CLOSED, "true") for each in stream.invocation_metadata() or ())


async def _judge(judge: Judge, stream: grpc.aio.ServicerContext[Message, Message]) -> None:
    """Envoy holds the answer back until it is replaced, or until this call ends."""
    try:
        async with asyncio.timeout_at(judge.deadline) as hold:
            while not judge.done and (message := await stream.read()) is not grpc.aio.EOF:
                judge.read(message)
                hold.reschedule(judge.deadline)
    except TimeoutError:
        judge.time_out()
    if judge.replacement is not None:
        await stream.write(judge.replacement)


class _Reloader:
    def __init__(self, route: LiveRoute, services: Services) -> None:
        self.processor = Processor(route)
        self._services = services
        default = PluginConf.model_fields["max_req_body_size"].default
        self.body_limit: int = max(route.conf.max_req_body_size, default)

    @property
    def route(self) -> LiveRoute:
        return self.processor.route

    async def load(self, read: Callable[[], RouteObject]) -> None:
        route = await _load(read, self._services, self.body_limit)
        route.succeed(self.route)
        self.processor.route = route


async def serve(read: Callable[[], RouteObject], address: str, settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. Raises BadRoute or SetupError."""
    follower = Follower(None, read)  # only on SIGHUP, since Envoy may need a new bootstrap first
    async with open_services(settings) as services:
        reloader = _Reloader(await _load(read, services), services)
        processor = reloader.processor
        server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", reloader.body_limit + _ENVELOPE_BYTES),
                ("grpc.so_reuseport", 0),
            ]
        )
        external_processor_pb2_grpc.add_ExternalProcessorServicer_to_server(processor, server)
        als_pb2_grpc.add_AccessLogServiceServicer_to_server(Breaks(lambda: processor.route), server)
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            message = f"--listen {address}: the port is taken, or the host is not this machine"
            raise SetupError(message) from None

        await server.start()
        services.spawn(follower.follow(reloader))
        stopped = until_stopped()
        log.info("serving route %r to Envoy on %s", processor.route.id, address)
        await stopped
        await checks.enter_graceful_shutdown()
        await server.stop(DRAIN_SECONDS)


async def _load(
    read: Callable[[], RouteObject], services: Services, body_limit: int | None = None
) -> LiveRoute:
    with loading():
        route = LiveRoute(await asyncio.to_thread(read), services)
        if body_limit is not None and route.conf.max_req_body_size > body_limit:
            raise BadRoute(f"max_req_body_size: raising it above {body_limit} needs a restart")
        await route.prepare()
    return route
