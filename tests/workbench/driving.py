"""Driving the workbench as a user does: press keys, and read the screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key

from gnnbench_tui.app import Workbench
from gnnbench_tui.draft import Draft

SMALL, LARGE = (80, 24), (160, 48)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def line(self, text):
        return next(line for line in self.screen.splitlines() if text in line)

    async def press(self, *keys):
        """All at once, as keys come over a slow link."""
        for key in keys:
            self.app.simulate_key(key)
        await self.pilot.pause(0)
        await self.until(lambda: not self.app.typed or self.app.return_code is not None)
        await self.pilot.pause(0.02)

    async def type(self, text, *keys):
        for character in text:
            self.app.post_message(Key(_character_to_key(character), character))
        await self.press(*keys)

    async def until(self, condition, seconds=20):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"It never came to pass. The screen:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts, seconds=20):
        await self.until(lambda: all(text in self.screen for text in texts), seconds)

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen)

    async def go_to(self, section, row):
        """Put the cursor of a panel on a key's name, or on a (name, value) choice."""
        self.app.setup.action_open_pane(section)
        fields = self.app.setup.query_one(f"#{section}-fields")
        await self.until(lambda: fields.rows and fields.size)
        fields.focus().show(fields.rows, row)
        await self.press()


@asynccontextmanager
async def workbench(size=SMALL, draft=None):
    async with Workbench(draft or Draft.of_preset("demo")).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.sees("Set-up", "Train")
        yield user
