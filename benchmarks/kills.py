"""`python -m benchmarks.kills [N]` kills trainer, supervisor and workbench N times in all, at random moments.

Each run is resumed until it finishes, and must end with the weights and scores of an undisturbed one.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil
from safetensors.numpy import load_file

from benchmarks.workbench import Terminal
from gnnbench.config.presets import load_config
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder, create_run
from gnnbench.runs.state import read_state
from gnnbench.runs.view import read_result

SETTINGS = [
    "data.generator.nodes=1000", "sampler.kind=neighbor", "sampler.batch_size=64", "model.norm=batch",
    "split.kind=kfold", "split.folds=3", "train.seeds=[0,1]", "train.epochs=40", "train.patience=0",
    "train.device=cpu", "train.threads=1",
]  # fmt: skip
LONGEST_LIFE = 4.5


def numbers(folder: RunFolder) -> object:
    result, files = read_result(folder), sorted(folder.path.glob("repeats/*/model.safetensors"))
    assert result and files
    return result.val, result.test, [{k: a.tobytes() for k, a in load_file(file).items()} for file in files]


def await_end(folder: RunFolder) -> None:
    while read_state(folder).alive:
        time.sleep(0.02)


def strike(folder: RunFolder, chance: random.Random) -> str | None:
    """Let the run go on for a while, and then kill something. Returns what, unless it had ended first."""
    victim, was_alive = chance.choice(["pid", "supervisor", "workbench"]), read_state(folder).alive
    control.resume(folder)
    if victim == "workbench":
        terminal = Terminal()
        os.write(terminal.device, b"2")
        terminal.listen(chance.uniform(0, 1.5))
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.device)
        assert read_state(folder).alive or read_result(folder), "killing the workbench harmed the run"
        return victim
    time.sleep(chance.uniform(0, 1 if was_alive else LONGEST_LIFE))
    if not (state := read_state(folder)).alive or not getattr(state, victim):
        return None
    with suppress(ProcessLookupError):
        os.kill(getattr(state, victim), signal.SIGKILL)
    await_end(folder)
    return "trainer" if victim == "pid" else victim


def left_behind(home: str) -> list[list[str]]:
    found = psutil.process_iter(["environ", "cmdline"])
    ours = (
        p for p in found if p.pid != os.getpid() and (p.info["environ"] or {}).get("GNNBENCH_HOME") == home
    )
    return [process.info["cmdline"] for process in ours]


def main(wanted: int) -> None:
    chance, kills, runs = random.Random(0), Counter[str](), 0
    with tempfile.TemporaryDirectory() as home:
        os.environ["GNNBENCH_HOME"] = home
        control.launch(whole := create_run(load_config("demo", SETTINGS)))
        await_end(whole)
        while kills.total() < wanted:
            folder, runs = create_run(load_config("demo", SETTINGS)), runs + 1
            while not read_result(folder):
                if kills.total() >= wanted:
                    control.resume(folder)
                    await_end(folder)
                    assert read_result(folder), read_state(folder).message
                elif victim := strike(folder, chance):
                    kills[victim] += 1
            await_end(folder)
            assert numbers(folder) == numbers(whole), f"run {runs} ended with other numbers"
        time.sleep(2)
        assert not (strays := left_behind(home)), strays
    print(f"{runs} runs ended as an undisturbed one does, and left no process, after {dict(kills)} kills")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
