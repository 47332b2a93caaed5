"""Reading a request's body as a conversation. Pure, and linear in the body's size."""

from .reader import Conversation, UnreadableBody, read_conversation
from .shapes import ALLOWANCES, SEALED, SEALED_LISTS

__all__ = [
    "ALLOWANCES",
    "SEALED",
    "SEALED_LISTS",
    "Conversation",
    "UnreadableBody",
    "read_conversation",
]
