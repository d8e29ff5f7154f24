"""What the chosen strategy would cost, kept up to date under the sampling panel."""

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text
from textual import work

from gnnbench.config.catalogue import is_on_disk, lookup
from gnnbench.config.schema import Config
from gnnbench_tui.cli.formats import clean, count, duration, size
from gnnbench_tui.jobs import Job
from gnnbench_tui.widgets.columns import wrapped
from gnnbench_tui.widgets.lines import Card

if TYPE_CHECKING:
    from gnnbench.analysis.reports import Estimate

_SETTLE_SECONDS = 0.3


def estimate_lines(estimate: "Estimate", width: int, *, automatic: bool) -> list[Text]:
    needed, free = size(estimate.peak_memory_bytes), size(estimate.available_bytes)
    facts = {
        "auto": Text(
            " ".join(override.partition(".")[2].removeprefix("kind=") for override in estimate.overrides)
        ),
        "memory": Text(f"{needed} of {free} free")
        if estimate.fits
        else Text(f"{needed}, only {free} free", "bad"),
        "epoch": Text(
            duration(estimate.seconds_per_epoch)
            + f" in {count(estimate.steps)} steps" * ((estimate.steps or 0) > 1)
        ),
    }
    if batch := estimate.batch:
        facts["batch"] = Text(f"{count(batch.nodes)} nodes, {count(batch.messages)} messages")
    if estimate.edges_kept is not None:
        facts["keeps"] = Text(f"{estimate.edges_kept:.0%} of its nodes' edges")
    lines = [
        Text.assemble((f"{name:<7}", "muted"), text)
        for name, text in facts.items()
        if automatic or name != "auto"
    ]
    if width < 70:
        return lines
    for line in lines[::2]:
        line.truncate(width // 2, overflow="ellipsis", pad=True)
    return [Text("").join(lines[start : start + 2]) for start in range(0, len(lines), 2)]


class LiveEstimate(Card):
    """Estimating takes a process with torch and the data, so it begins only when the user comes to sampling."""

    def __init__(self) -> None:
        super().__init__(" Estimate ", id="estimate")
        self._job = Job()
        self._config: Config | None = None
        self._awake = False

    def on_mount(self) -> None:
        self.sleep()

    def on_unmount(self) -> None:
        self._job.close()

    def follow(self, config: Config | None) -> None:
        before, self._config = self._config, config
        if before and config and before.data != config.data:
            self.sleep()
        elif self._awake and (before and before.as_dict()) != (config and config.as_dict()):
            self._estimate()

    def wake(self) -> None:
        if not self._awake:
            self._awake = True
            self._estimate()

    def sleep(self) -> None:
        """Give back the process's memory."""
        self._awake = False
        self.workers.cancel_node(self)
        self._job.close()
        self._say("Memory and time are estimated once you are in this panel.")

    def _say(self, words: str, style: str = "muted") -> None:
        self.show(lambda width, _: wrapped(clean(words), width, style))

    @work(exclusive=True)
    async def _estimate(self) -> None:
        config = self._config
        if config is None:
            self._say("It follows once the settings are right.")
        elif (entry := lookup(config.data.name or "")) and not is_on_disk(entry):
            self._say("The dataset is not on disk. Press p to download it and plan.")
        else:
            self._say("Estimating…")
            await asyncio.sleep(_SETTLE_SECONDS)
            if estimate := await self._job.ask(lambda analyst: analyst.estimate, config, self._say):
                automatic = config.sampler.kind == "auto"
                self.show(lambda width, _: estimate_lines(estimate, width, automatic=automatic))
