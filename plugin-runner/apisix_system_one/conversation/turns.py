"""Which events are a human's turns, and what identifies a turn from one request to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from .envelopes import after_preamble, examples_in, unwrapped
from .text import cut, human_text

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..route.options import Options
    from .messages import Messages

MARK = 200  # characters that identify a turn; its ends survive a gateway's cut
_INSERTED = 197  # bytes from which a gateway may have cut an inserted text short


class Turn(Struct, frozen=True):
    """The turn that a request is in."""

    place: int
    """Of its human's words among the events, or -1."""
    text: str
    tool_call: str | None


class Turns:
    """Reads each event only when it is needed, and once: most of a long history never is."""

    __slots__ = ("_first", "_inserted", "_messages", "_options", "_read")

    def __init__(self, messages: Messages, options: Options, inserted: Sequence[str]) -> None:
        self._messages = messages
        self._options = options
        self._inserted = inserted
        self._first = examples_in(messages.events) if len(messages.events) > 2 else 0
        self._read: dict[int, str | None] = {}

    def at(self, end: int) -> Turn:
        """The turn of a request that had only the first `end` events."""
        events, tool_call = self._messages.events, None
        for place in range(end - 1, -1, -1):
            if (call := events[place].tool_call) is not None:
                tool_call = call
            elif text := self._words(place):
                return Turn(place, text, tool_call)
            elif text is None:
                tool_call = ""
        return Turn(-1, "", tool_call)

    def before(self, turn: Turn) -> Turn | None:
        """The turn that the assistant answered last before `turn` began."""
        replies = reversed(self._messages.replies)
        end = next((end for end in replies if end <= turn.place), 0)
        return self.at(end) if end > self._first else None

    def backwards(self, end: int) -> Iterator[str]:
        return filter(None, map(self._words, range(end - 1, -1, -1)))

    def forwards(self) -> Iterator[str]:
        return filter(None, map(self._words, range(len(self._messages.events))))

    def name(self, turn: Turn) -> str:
        """The same for every request from one human turn to the next."""
        if not turn.text:
            return self._wordless_name()
        previous = next(self.backwards(turn.place), "") if turn.place else ""
        first = next(self.forwards()) if previous else turn.text
        return f"{cut(first, MARK)}\0{cut(previous, MARK)}\0{cut(turn.text, MARK)}"

    def _wordless_name(self) -> str:
        """An agent may work from system text or an image alone. Its turn must still stay put."""
        messages = self._messages
        opening = messages.system[:1] + [event.text for event in messages.events[:1] if event.text]
        if not opening and not messages.images:
            return ""
        return "\0".join(("", "wordless", *(cut(text, MARK) for text in opening)))

    def parts(self, place: int) -> Sequence[str]:
        """An event's text as the client sent it."""
        parts = self._messages.parts.get(place) or [self._messages.events[place].text]
        for inserted in self._inserted:
            parts = [_without_inserted(part, inserted) for part in parts]
        return parts

    def _words(self, place: int) -> str | None:
        """A human's words, which may be none. None if the event is a tool's output."""
        if place not in self._read:
            self._read[place] = self._read_event(place)
        return self._read[place]

    def _read_event(self, place: int) -> str | None:
        if self._messages.events[place].tool_call is not None:
            return None
        if place < self._first:
            return ""
        reply = self._messages.replies.get(place, "") if place else None
        words = unwrapped(self.parts(place), reply, self._options.ignore_tags)
        if words == "" and self._stands_alone(place):
            words = after_preamble(self.parts(place), self._options.ignore_tags)
        return words and human_text(words, (), self._options.max_prompt_chars)

    def _stands_alone(self, place: int) -> bool:
        """Whether the assistant answers this event, and has had nothing else since it spoke."""
        replies = self._messages.replies
        if place + 1 < len(self._messages.events) and place + 1 not in replies:
            return False
        while place and place not in replies:
            place -= 1
            if self._words(place) != "":
                return False
        return True


def _without_inserted(text: str, inserted: str) -> str:
    """A plugin adds a whole message, or lines at the end of a Responses `input`."""
    if not inserted:
        return text
    lines = f"\n{text}\n"
    is_whole = len(inserted.encode(errors="replace")) < _INSERTED
    start = lines.rfind(f"\n{inserted}\n" if is_whole else f"\n{inserted}")
    return text if start < 0 else text[:start]
