import json
import subprocess
import sys
import tomllib

import pytest

from gnnbench.config.presets import preset_names
from gnnbench.runs.folder import all_runs, find_run
from gnnbench_tui.cli import commands, formats
from gnnbench_tui.cli.options import complete_preset, complete_run, complete_setting
from tests.runs.driving import ENDLESS, launched, new_run, training

pytestmark = pytest.mark.usefixtures("stand_in")


@pytest.fixture
def gnnbench(monkeypatch, capsys):
    """Run the command in this process, and return its exit code, stdout and stderr."""
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gnnbench", *arguments])
        with pytest.raises(SystemExit) as leaving:
            commands.run()
        return leaving.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--preset deno", 'Did you mean "demo"'),
        ("--preset demo --set train.epoch=3", "train.epochs"),
        ("--preset demo --set train.epochs=0 --tui", "train.epochs"),
        ("--preset demo --set nonsense", "KEY=VALUE"),
        ("--preset demo --detach --foreground", "Choose one"),
        ("--preset demo --tui --json", "Leave out --tui"),
        ("--json", "--preset demo"),
        ("--json runs", "after the command"),
        ("", "needs a terminal"),
        ("attach last", "no runs"),
        ("presets cora", "cora-"),
    ],
)
def test_bad_input_exits_2_with_advice_and_starts_nothing(gnnbench, arguments, advice):
    code, out, err = gnnbench(*arguments.split())
    assert (code, out, all_runs()) == (2, "", [])
    assert advice in err


def test_bad_input_is_refused_without_loading_the_slow_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "gnnbench_tui", "-p", "demo", "-s", "train.lr=-1"]
    done = subprocess.run(command, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 2
    assert "pydantic" in loaded
    assert not {"torch", "numpy", "textual", "duckdb", "rich.console"} & loaded


def test_results_go_to_stdout_and_progress_to_stderr_in_plain_lines(gnnbench):
    code, out, err = gnnbench("--preset", "demo", "--set", "train.epochs=5", "--json")
    assert (code, json.loads(out)["test"]) == (0, {"accuracy": {"mean": 0.75, "std": 0}})
    assert "34 nodes, 156 edges" in err
    assert "\x1b" not in err
    for command in ("attach", "resume"):
        assert gnnbench(command, "last", "--json")[:2] == (0, out)
    assert "accuracy      0.7500  0.7500" in gnnbench("attach", "last")[1]


def test_a_detached_run_is_listed_stopped_resumed_and_removed(gnnbench):
    code, out, _ = gnnbench("--preset", "demo", "--set", f"train.epochs={ENDLESS}", "--detach", "--json")
    run = json.loads(out)["run"]
    assert (code, set(json.loads(out))) == (0, {"run", "status"})
    state = training(find_run(run))
    [listed] = json.loads(gnnbench("runs", "--json")[1])
    assert (listed["run"], listed["status"], listed["pid"]) == (run, "running", state.pid)
    assert listed["epoch"] > 0

    assert gnnbench("rm", run)[0] == 2
    assert gnnbench("pause", run)[0] == 0
    assert "paused" in gnnbench("runs")[1]
    assert json.loads(gnnbench("stop", run[:3], "--json")[1]) == {"run": run, "status": "stopped"}
    assert gnnbench("attach", run)[0] == 130
    (find_run(run).path / "finish").touch()
    assert gnnbench("resume", run)[0] == 0
    assert gnnbench("rm", run, "typo")[0] == 2
    assert gnnbench("rm", run)[0] == 0
    assert gnnbench("runs", "--json")[1] == "[]\n"


def test_a_live_run_is_removed_only_by_force(gnnbench):
    folder = launched()
    assert gnnbench("rm", "--force", folder.id)[0] == 0
    assert not folder.path.exists()


@pytest.mark.parametrize(("error", "code"), [("InputError", 2), ("RunError", 1)])
def test_what_the_trainer_finds_sets_the_exit_code_and_stays_text(gnnbench, stand_in, error, code):
    stand_in(f"from gnnbench.errors import *; raise {error}('column [/bold] \\x1b]0;title\\x07 is odd')")
    found, out, err = gnnbench("--preset", "demo", "--json")
    assert (found, json.loads(out)["status"]) == (code, "failed")
    assert "Error: column [/bold] ?]0;title? is odd" in err


def test_a_file_name_is_listed_as_text(gnnbench):
    folder = new_run()
    stored = json.loads(folder.manifest_file.read_text())
    stored["settings"]["data"] = {"path": "/data/[red]a\x1b[2J:smile:.npz"}
    folder.manifest_file.write_text(json.dumps(stored))
    assert "[red]a?[2J:smile:.npz" in gnnbench("runs")[1]


def test_presets_are_listed_and_printed_ready_to_copy(gnnbench):
    assert [preset["name"] for preset in json.loads(gnnbench("presets", "--json")[1])] == preset_names()
    assert tomllib.loads(gnnbench("presets", "cora-gcn")[1])["data"]["name"] == "cora"


def test_the_shell_completes_presets_keys_values_and_runs(gnnbench, monkeypatch):
    run = new_run().id
    assert "cora-gcn" in dict(complete_preset("cora-g"))
    assert list(dict(complete_setting("train.pat"))) == ["train.patience="]
    assert list(dict(complete_setting("sampler.kind=cl"))) == ["sampler.kind=cluster"]
    assert dict(complete_run(run[:5])) == {run: "stopped"}
    monkeypatch.setenv("_GNNBENCH_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"gnnbench attach {run[:5]}")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert gnnbench()[1].split() == [run]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (formats.size(512), "512 B"),
        (formats.size(1023.9 * 2**20), "1.0 GiB"),
        (formats.size(412 * 2**20), "412 MiB"),
        (formats.duration(0.00123), "1.23 ms"),
        (formats.duration(59.7), "1m 00s"),
        (formats.duration(7500), "2h 05m"),
        (formats.count(999_999), "1M"),
        (formats.count(2708), "2,708"),
        (formats.number(3e-7), "3.00e-07"),
        (formats.number(float("nan")), "nan"),
        (formats.spread(0.815, 0.0004), "0.8150 ± 0.0004"),
        (formats.spread(None, None), "n/a"),
    ],
)
def test_numbers_round_into_the_unit_that_suits_them(shown, expected):
    assert shown == expected
