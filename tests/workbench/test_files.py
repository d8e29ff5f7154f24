from pathlib import Path

import pytest

from gnnbench_tui.draft import Draft
from tests.workbench.driving import LARGE, workbench


@pytest.fixture
def tables():
    Path("bank").mkdir()
    accounts = (
        f"acc{n},{20 + n * 7 % 41},{'[red]north' if n % 3 else 'south'},{int(n % 4 == 0)}" for n in range(60)
    )
    Path("bank/accounts.csv").write_text("\n".join(["id,age,region,label", *accounts]))
    payments = (f"acc{n % 60},acc{(n * 7 + 1) % 59},{n % 13}.5" for n in range(200))
    Path("bank/payments.csv").write_text("\n".join(["source,target,amount", *payments]))


async def test_picked_files_are_previewed_and_a_corrected_role_reaches_the_panels(tables, monkeypatch):
    monkeypatch.setattr("gnnbench.analysis.analyst.Analyst.facts", lambda *_: None)
    async with workbench(LARGE) as user:
        await user.press("f", "down", "enter", "down", "enter", "down", "enter")
        await user.sees(
            "accounts.csv  60 rows", "payments.csv  200 rows", "node task · 60 nodes", "[red]north"
        )
        assert user.line("  age ").split()[-8:-1] == ["age", "number", "20", "27", "34", "41", "48"]
        columns = user.app.screen.columns
        columns.show(columns.rows, ("node_columns", "age"))
        await user.press("right", "enter", *"ign", "enter")
        await user.until(lambda: "ignored" in user.line("  age ") and "Press u" in user.screen)
        await user.press("u")
        await user.sees("● Your own files", "× time", "node task · 60 nodes")
        assert user.app.setup.query_one("#data-fields").cursor == 0
        data = user.app.setup.draft.config.data
        assert (data.edges.name, data.nodes.name) == ("payments.csv", "accounts.csv")
        assert data.node_columns["age"] == "ignored"

        user.app.setup.follow(user.app.setup.draft.with_change({"train": {"lr": 0.123}}))
        await user.press("f", "o", *"directed", "enter", *"false", "enter")
        await user.sees("data.directed = false", "Press u")
        await user.press("u")
        config = user.app.setup.draft.config
        assert (config.data.directed, config.data.node_columns["age"], config.train.lr) == (
            False,
            "ignored",
            0.123,
        )


async def test_a_file_that_cannot_be_read_says_why_and_cannot_be_used():
    Path("empty.csv").touch()
    async with workbench() as user:
        await user.press("f", "slash")
        await user.type("nowhere", "enter")
        await user.sees("Cannot list this folder")
        await user.press("ctrl+u")
        await user.type("empty.csv", "enter")
        await user.sees("Outcome!")
        await user.press("u", "escape")
        assert user.app.setup.draft == Draft.of_preset("demo")


async def test_a_preset_of_files_gets_its_defaults_once_they_have_been_read(tables):
    draft = Draft({"data": {"edges": str(Path("bank/payments.csv").absolute())}})
    async with workbench(LARGE, draft) as user:
        await user.sees("auto → link", "× graph", "● dot", seconds=120)
        assert user.app.setup.draft.facts.nodes == 60
