"""The gRPC service's life: listen, reload the route on SIGHUP, and drain at the end."""

from __future__ import annotations

import asyncio
import logging
import signal
import traceback
from typing import TYPE_CHECKING

import grpc
from envoy.service.ext_proc.v3 import external_processor_pb2, external_processor_pb2_grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ...rankers.base import RankerError
from ...route.files import RouteFileError
from ...route.plugin import PluginConf
from ...runtime.services import SetupError, open_services
from ..shared.loading import BadRoute, until_stopped
from ..shared.upstream import Unsupported
from .exchange import Exchange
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
        exchange = Exchange(route)
        try:
            # Ending the stream in good order lets Envoy go on with the request by itself.
            while not exchange.done and (message := await stream.read()) is not grpc.aio.EOF:
                await stream.write(await exchange.answer(message))
        except grpc.aio.BaseError:
            pass  # Envoy has stopped waiting, or its client has left
        except Exception as error:
            # An error's own text may quote a key or a prompt; its type and place cannot.
            kind, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            route.log.warning(kind, "a request failed with %s:\n%s", kind, place)
        finally:
            exchange.finish()


async def serve(read: Callable[[], RouteObject], address: str, settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. Raises BadRoute or SetupError."""
    hangup = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    async with open_services(settings) as services:
        processor = Processor(await _load(read, services))
        default_limit = PluginConf.model_fields["max_req_body_size"].default
        limit = max(processor.route.conf.max_req_body_size, default_limit)
        server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", limit + _ENVELOPE_BYTES),
                ("grpc.so_reuseport", 0),
            ]
        )
        external_processor_pb2_grpc.add_ExternalProcessorServicer_to_server(processor, server)
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            message = f"--listen {address}: the port is taken, or the host is not this machine"
            raise SetupError(message) from None

        async def follow() -> None:
            while await hangup.wait():
                hangup.clear()
                try:
                    processor.route = await _load(read, services, limit)
                except BadRoute as error:
                    log.error("keeping the old route: %s", error)
                else:
                    log.info("reloaded route %r", processor.route.id)

        await server.start()
        services.spawn(follow())
        stopped = until_stopped()
        log.info("serving route %r to Envoy on %s", processor.route.id, address)
        await stopped
        await checks.enter_graceful_shutdown()
        await server.stop(DRAIN_SECONDS)


async def _load(
    read: Callable[[], RouteObject], services: Services, body_limit: int | None = None
) -> LiveRoute:
    try:
        route = LiveRoute(await asyncio.to_thread(read), services)
        if body_limit is not None and route.conf.max_req_body_size > body_limit:
            raise BadRoute(f"max_req_body_size: raising it above {body_limit} needs a restart")
        await route.prepare()
    except (RouteFileError, Unsupported, RankerError) as error:
        raise BadRoute(str(error)) from None
    return route
