"""Whole screens as text. After a change that is meant: pytest tests/workbench --snapshot-update"""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from gnnbench.runs.limits import Ram
from gnnbench.runs.telemetry import Machine
from tests.workbench.driving import LARGE, SMALL, workbench
from tests.workbench.scripted import scripted_run


class TextFile(SingleFileSnapshotExtension):
    _file_extension = file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize(
    ("keys", "words"),
    [((), ["Built-in", "homophily"]), (("2",), ["best 0.8778 at 40", "v Results"])],
    ids=["setup", "run"],
)
async def test_the_screen_looks_as_it_did(size, keys, words, snapshot, monkeypatch):
    machine = Machine("gpu-box", 8, 25, Ram(free=10 * 2**30, total=16 * 2**30), [])
    monkeypatch.setattr("gnnbench_tui.screens.run.read_machine", lambda: machine)
    scripted_run("scripted", repeats=2)
    async with workbench(size) as user:
        await user.press(*keys)
        await user.sees(*words, *["25% of 8 cores", "Full batch fits"] * (bool(keys) and size == LARGE))
        await user.pilot.pause()
        assert "\n".join(map(str.rstrip, user.screen.splitlines())) + "\n" == snapshot(
            extension_class=TextFile
        )
