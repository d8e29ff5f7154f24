import shutil

import pytest

from gnnbench.config.presets import load_config
from gnnbench.runs.folder import all_runs
from tests.workbench.driving import LARGE, workbench
from tests.workbench.scripted import scripted_run


@pytest.fixture
def runs():
    return [
        scripted_run("oldest", "train.lr=0.1", top=0.8, created=1e9),
        scripted_run("middle", "train.lr=0.003", "model.layer=sage", top=0.95, created=1e9 + 1),
        scripted_run("newest", "data.name=cora", status="failed", message="Out of memory.", created=1e9 + 2),
    ]


def listed(user):
    return [run.id for run in user.app.screen.list.rows]


async def test_runs_sort_by_any_column_with_the_unscored_last_and_filter_by_any_setting(runs):
    async with workbench() as user:
        await user.press("3")
        await user.sees("oldest", "Out of memory.")
        assert listed(user) == ["newest", "middle", "oldest"]
        await user.press("o", *"val", "enter")
        assert listed(user) == ["middle", "oldest", "newest"]
        await user.press("o", "enter")
        assert listed(user) == ["oldest", "middle", "newest"]
        await user.type("/finished lr=0.003")
        await user.sees("1 of 3")
        await user.press("enter", "enter")
        await user.sees("finished  middle", "Validation accuracy")


async def test_a_clone_fills_the_panels_with_what_was_set(runs):
    async with workbench() as user:
        await user.press("3")
        await user.sees("oldest")
        await user.press("down", "e")
        await user.sees("─ Dataset ─")
        given = ["train.epochs=60", "train.lr=0.003", "model.layer=sage"]
        assert user.app.setup.draft.config == load_config("demo", given)


async def test_a_run_is_deleted_only_when_the_user_agrees(runs):
    async with workbench() as user:
        await user.press("3")
        await user.sees("oldest")
        await user.press("D", "n")
        assert len(all_runs()) == 3
        await user.press("D", "y")
        await user.sees_no("newest")
        assert sorted(run.id for run in all_runs()) == ["middle", "oldest"]


async def test_runs_that_are_damaged_or_vanish_do_not_bring_the_workbench_down(runs):
    runs[0].manifest_file.write_text("{")
    runs[1].result.write_text("[]")
    async with workbench(LARGE) as user:
        await user.press("3")
        await user.sees("oldest", "lost")
        await user.press("end", "e")
        await user.sees("missing or damaged")
        await user.press("enter")
        await user.sees("finished  oldest")
        for run in runs:
            shutil.rmtree(run.path)
        await user.sees("No run yet")
