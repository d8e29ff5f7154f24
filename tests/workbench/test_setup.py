import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from textual.binding import Binding

import gnnbench_tui
from gnnbench.config.keys import all_keys
from gnnbench.config.presets import load_config
from gnnbench.errors import InputError
from gnnbench.runs.folder import all_runs
from gnnbench_tui.draft import Draft
from tests.workbench.driving import LARGE, SMALL, workbench


async def test_the_panels_are_side_by_side_when_wide_and_tabs_when_narrow():
    async with workbench(LARGE) as user:
        await user.sees("─ Training ─", "restart-walk")
        assert all(f"─ {name} ─" in user.line("─ Dataset") for name in ("Task head", "Split", "Sampling"))
        assert user.line("gnnbench").rstrip().endswith("gpu-box")
        await user.pilot.resize_terminal(*SMALL)
        await user.sees_no("restart-walk")
        await user.press("left", "left", "left", "left")
        await user.sees("─ Sampling ─", "GraphSAGE sampling")


async def test_searching_picks_a_dataset_and_the_other_panels_follow():
    async with workbench(LARGE) as user:
        await user.type("/solubility")
        await user.sees("esol", "1,128 graphs", "Downloaded on first use")
        assert "pubmed" not in user.screen
        await user.press("enter")
        await user.sees(
            "auto → graph", "○ diffpool", "× neighbor", "× transductive", "○ scaffold", "data.name=esol"
        )
        await user.go_to("task", ("task.head", "diffpool"))
        await user.press("enter")
        await user.sees("clusters", "link_weight")


async def test_an_impossible_choice_gives_its_reason_and_cannot_be_made():
    async with workbench() as user:
        await user.go_to("split", ("split.kind", "time"))
        await user.press("enter")
        await user.sees("needs a time column", "× time", "● fixed")
        assert user.app.setup.draft == Draft.of_preset("demo")


async def test_values_typed_in_one_burst_reach_their_fields():
    async with workbench() as user:
        await user.go_to("model", "model.layer")
        await user.press(
            "enter", *"gat", "enter", "down", "enter", "3", "enter", "down", "enter", *"128", "enter"
        )
        model = user.app.setup.draft.config.model
        assert (model.layer, model.layers, model.hidden, user.app.current_mode) == ("gat", 3, 128, "setup")
        await user.press("delete")
        assert "model.hidden" not in user.app.setup.draft.given


async def test_an_error_stands_under_its_field_and_training_goes_there_instead():
    async with workbench() as user:
        await user.go_to("train", "train.lr")
        await user.press("enter")
        await user.type("-1", "enter", "right", "t")
        await user.sees("Training!", "─ Training ─")
        lines = user.screen.splitlines()
        assert "must be greater than 0" in lines[lines.index(user.line("│ lr")) + 1]
        assert all_runs() == []


async def test_every_key_of_the_schema_has_a_row_somewhere():
    async with workbench(LARGE) as user:
        setup, offered = user.app.setup, set()
        drafts = [setup.draft.choosing("data.name", "bace").choosing("task.head", "diffpool")]
        drafts += [
            base.with_change({section: {"kind": kind}})
            for base in (setup.draft, drafts[0])
            for section in ("task", "split", "sampler")
            for kind in all_keys()[f"{section}.kind"].choices
        ]
        for draft in [*drafts, Draft({"data": {"edges": "edges.csv"}})]:
            setup.follow(draft)
            rows = [getattr(row, "key", row) for fields in setup.query("Fields") for row in fields.rows]
            offered |= {getattr(row, "name", None) for row in rows}
        assert set(all_keys()) - offered == {"data.name"}


async def test_a_saved_preset_trains_the_same_and_an_existing_file_is_not_replaced_unasked():
    async with workbench() as user:
        await user.go_to("sampler", ("sampler.kind", "cluster"))
        await user.press("enter", "s", "enter")
        await user.sees("Saved my.toml")
        assert load_config("my.toml") == load_config("demo", ["sampler.kind=cluster"])
        Path("my.toml").write_text("# Mine\n[data]\nname = 'karate'\n")
        await user.press("s", "enter")
        await user.sees("Replace the file?")
        await user.press("n", "o", *"my", "enter")
        await user.until(lambda: user.app.setup.draft.given == {"data.name": "karate"})


async def test_a_preset_that_cannot_be_read_or_written_is_reported_and_changes_nothing():
    Path("broken.toml").write_text("[data]\nname = cora\n")
    async with workbench() as user:
        await user.press("o", *"broken", "enter")
        await user.sees("not valid TOML")
        await user.press("s")
        await user.type("no/such/folder", "enter")
        await user.sees("cannot be written")
        assert user.app.setup.draft == Draft.of_preset("demo")


async def test_the_palette_and_the_help_offer_the_keys_of_the_screen():
    async with workbench() as user:
        await user.press("question_mark")
        await user.sees("A tick marks those on disk", "Train with these settings")
        await user.press("escape", "ctrl+p")
        await user.type("Command")
        await user.sees("Show and copy the equivalent command line")
        await user.press("enter")
        await user.sees("The same from a shell")
        assert user.app.clipboard == "gnnbench --preset demo"


async def test_theme_and_ascii_are_remembered_beside_the_users_own_keys(home):
    home.mkdir()
    (home / "workbench.toml").write_text("# Mine\n[keys]\nopen = 'O'\n")
    async with workbench() as user:
        await user.press("T", "A")
        await user.until(lambda: user.screen.isascii())
    async with workbench() as user:
        assert (user.app.current_theme.dark, user.screen.isascii()) == (False, True)
        await user.press("O")
        await user.sees("Open a preset")
    assert "# Mine" in (home / "workbench.toml").read_text()


async def test_damaged_preferences_name_their_file(home):
    home.mkdir()
    (home / "workbench.toml").write_text("ascii = 'perhaps'")
    with pytest.raises(InputError, match=r"workbench\.toml.*ascii"):
        async with workbench():
            pass


def test_the_first_screen_loads_no_heavy_library_and_no_screen_loads_torch():
    script = """
import importlib, pkgutil, sys
import gnnbench_tui.app, gnnbench_tui.screens as screens
print(*{"numpy", "duckdb", "scipy", "psutil", "tomlkit"} & set(sys.modules))
for screen in pkgutil.iter_modules(screens.__path__, "gnnbench_tui.screens."):
    importlib.import_module(screen.name)
print(*{"torch", "torch_geometric", "numba"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"\n\n"


async def test_nothing_moves_and_no_screen_takes_the_prefix_of_tmux():
    async with workbench() as user:
        assert user.app.animation_level == "none"
    declared = []
    for found in pkgutil.walk_packages(gnnbench_tui.__path__, "gnnbench_tui."):
        if not found.name.endswith("__main__"):
            for kind in vars(importlib.import_module(found.name)).values():
                declared += Binding.make_bindings(getattr(kind, "BINDINGS", ()))
    assert len(declared) > 50
    assert "ctrl+b" not in {binding.key for binding in declared}
