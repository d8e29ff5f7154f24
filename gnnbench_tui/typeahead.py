"""Keys that arrive together, as they do over a slow link, each meet the screen that the one before left.

Textual hands every key at once to the widget that has the focus. Digits typed behind the Enter that opens
a field would reach the list instead, and switch screens.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

# A key bubbles up, its action posts a message that bubbles up, and that moves the focus.
_ROUNDS = 3
_PATIENCE = 0.5


class TypeaheadApp(App[None], inherit_bindings=False):
    def __init__(self, *, ansi_color: bool | None) -> None:
        super().__init__(ansi_color=ansi_color)
        self.typed: deque[events.Event] = deque()
        """The key being handled, then those that wait for it."""

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typed.append(event)
            if len(self.typed) == 1:
                self.run_worker(self._feed(), group="keys")
        else:
            await super().on_event(event)

    async def _feed(self) -> None:
        while self.typed:
            self.call_later(super().on_event, self.typed[0])
            for _ in range(_ROUNDS):
                await _drained(self)
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _drained(node)
            self.typed.popleft()


async def _drained(node: MessagePump) -> None:
    """Wait for the messages that `node` has now. One that is closing may never get to them."""
    done = asyncio.Event()
    if node.call_later(done.set):
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), _PATIENCE)
