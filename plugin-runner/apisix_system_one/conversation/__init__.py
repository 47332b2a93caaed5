"""Reading a request's body as a conversation. Pure, and linear in the body's size."""

from .reader import Conversation, UnreadableBody, read_conversation

__all__ = ["Conversation", "UnreadableBody", "read_conversation"]
