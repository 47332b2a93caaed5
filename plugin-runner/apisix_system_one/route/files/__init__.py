"""Route files: text → nodes → values → checked APISIX objects."""

from .objects import (
    RouteObject,
    choose_route,
    load_objects,
    load_route,
    parse_objects,
    read_documents,
    read_values,
)
from .source import RouteFileError, Source
from .variables import resolve_env

__all__ = [
    "RouteFileError",
    "RouteObject",
    "Source",
    "choose_route",
    "load_objects",
    "load_route",
    "parse_objects",
    "read_documents",
    "read_values",
    "resolve_env",
]
