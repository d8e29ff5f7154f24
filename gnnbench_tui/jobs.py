"""Slow work as something to await: its progress and its failure are said on the screen."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Protocol

from gnnbench.config.schema import Config
from gnnbench.errors import InputError, RunError, Stopped
from gnnbench.progress import Progress
from gnnbench_tui.cli.output import stage_text

if TYPE_CHECKING:
    from gnnbench.analysis.analyst import Analyst


class Say(Protocol):
    def __call__(self, words: str, style: str = ...) -> None: ...


async def in_background[Answer](work: Callable[[Progress], Answer], say: Say) -> Answer | None:
    """None when it failed or was called off. Its thread is a daemon, so quitting never waits for it."""
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[Answer] = loop.create_future()

    def hand_over(action: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The workbench has closed.
            loop.call_soon_threadsafe(lambda: None if outcome.done() else action())

    def progress(stage: str, done: int = 0, total: int = 0) -> None:
        hand_over(lambda: say(f"{stage_text(stage, done, total)}…"))

    def run() -> None:
        try:
            answer = work(progress)
        except Exception as error:
            hand_over(partial(outcome.set_exception, error))
        else:
            hand_over(partial(outcome.set_result, answer))

    threading.Thread(target=run, daemon=True).start()
    try:
        return await outcome
    except (InputError, RunError) as error:
        say(str(error), "bad")
    except Stopped:
        pass
    except Exception as error:  # A crash would take the unsaved settings in the panels with it.
        say(f"That met an unexpected {type(error).__name__}: {error}", "bad")
    return None


class Job:
    """An Analyst that is loaded, and whose process starts, with the first question."""

    _analyst: "Analyst | None" = None

    async def ask[Answer](
        self, question: Callable[["Analyst"], Callable[[Config, Progress], Answer]], config: Config, say: Say
    ) -> Answer | None:
        from gnnbench.analysis.analyst import Analyst

        self._analyst = self._analyst or Analyst()
        return await in_background(partial(question(self._analyst), config), say)

    def close(self) -> None:
        if self._analyst:
            self._analyst.close()
