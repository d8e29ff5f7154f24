import json
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from rich.console import Console

from gnnbench.analysis.analyst import Analyst
from gnnbench.errors import InputError, RunError, Stopped
from gnnbench_tui.cli.reports import inspection_view, plan_view
from tests.analysis.assemblies import config_of, generated


def command(*arguments):
    settings = [word for name, value in generated(600).items() for word in ("--set", f"{name}={value}")]
    done = subprocess.run(
        [sys.executable, "-m", "gnnbench_tui", *arguments, *settings, "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def drawn(renderable):
    screen = Console(width=80)
    with screen.capture() as captured:
        screen.print(renderable)
    return captured.get()


def workers():
    children = psutil.Process().children()
    return [child for child in children if "gnnbench.analysis" in child.cmdline()]


def test_plan_prints_an_array_with_the_keys_that_scripts_rely_on():
    rows = command("plan")
    assert [row["sampler"] for row in rows if row["recommended"]] == ["full"]
    assert len(rows) == 8
    assert all(row["fits"] and row["peak_memory_bytes"] > 10**8 and row["seconds_per_epoch"] for row in rows)


def test_one_warm_process_answers_each_change_and_outlives_a_dropped_question_and_bad_input():
    def neighbor(fanout, **more):
        return config_of(generated(600, {"sampler.kind": "neighbor", "sampler.fanout": fanout} | more))

    with closing(Analyst()) as analyst:
        narrow, (worker,) = analyst.estimate(neighbor([2, 2])), workers()
        with pytest.raises(Stopped):
            analyst.plan(neighbor([2, 2]), lambda *_: analyst.estimate(neighbor([3, 3])))
        with pytest.raises(InputError, match="no column"):
            analyst.estimate(neighbor([2], **{"task.label": "missing"}))
        deep = analyst.estimate(neighbor([5, 5, 5]))
        assert deep.batch.messages > 2 * narrow.batch.messages
        assert workers() == [worker]
        assert "5/5/5" in drawn(plan_view([deep], wide=False))
    worker.wait(60)


def test_the_views_show_what_was_found_and_a_killed_process_is_reported():
    config = config_of(generated(600, {"sampler.kind": "full"}))
    with closing(Analyst()) as analyst:
        assert "600 nodes" in drawn(inspection_view(analyst.inspect(config)))
        (worker,) = workers()
        with pytest.raises(RunError, match="killed"):
            analyst.gradients(config, lambda *_: worker.is_running() and worker.kill())
