"""Comparisons of runs whose figures are written by hand."""

import csv
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from rich.console import Console
from typer.testing import CliRunner

from gnnbench.analysis.comparison.export import as_csv, as_latex, as_markdown, export
from gnnbench.analysis.comparison.table import compare
from gnnbench.config.catalogue import known_facts
from gnnbench.config.defaults import resolve
from gnnbench.config.presets import load_config
from gnnbench.errors import InputError
from gnnbench.runs import events
from gnnbench.runs.folder import create_run, write_json
from gnnbench.runs.reporter import event_line
from gnnbench_tui.cli.commands import app
from gnnbench_tui.cli.comparison import print_comparison

HOSTILE = "=1+1|<b>$x_{1}$ 5%&#\\input[red]*a*\n\x1b[2J"


def written(
    *curves, sets=(), test=0.123456, metric="accuracy", data="d1", sweep=None, finished=True, first=1
):
    """A run with one curve for each repeat. An epoch takes a second, and the first takes `first`."""
    config = load_config("cora-gcn", ["sampler.kind=full", *sets])
    folder = create_run(config, sweep=sweep)
    complete = resolve(config, known_facts(config.data)).as_dict(complete=True)
    write_json(folder.resolved, {"config": complete, "fingerprint": data})
    size = events.DataSize(nodes=1, edges=1, graphs=1, features=1)
    facts = {"data": size, "task": "node", "sampler": "full", "metric": metric, "device": "cpu"}
    rows = [
        events.Epoch(
            repeat=repeat, epoch=at + 1, elapsed=at + first, loss=1, lr=1, val_metric=score,
            best=score == max(curve), messages=250, batches=4,
        )
        for repeat, curve in enumerate(curves)
        for at, score in enumerate(curve)
    ]  # fmt: skip
    told = [events.Started(**facts, repeats=len(curves), epochs=9), events.Epochs(rows=rows)]
    folder.events.write_bytes(b"".join(map(event_line, told)))
    if finished:
        val = events.Spread(mean=sum(curve[-1] for curve in curves) / len(curves), std=0.01)
        costs = {"seconds_per_epoch": 0.5, "preparation_seconds": 2, "peak_memory_bytes": 3 << 20}
        scores = {"val": {metric: val}, "test": {metric: events.Spread(mean=test, std=0.02)}}
        result = events.Result(run=folder.id, repeats=[], **scores, **facts, **costs)
        folder.result.write_text(result.model_dump_json())
    return folder


def drawn(comparison, width=80):
    screen = Console(file=io.StringIO(), width=width, markup=False)
    print_comparison(screen, comparison, curves=True)
    return screen.file.getvalue()


def test_runs_are_ranked_by_validation_whatever_their_test_scores():
    worse, better = written([0.6], test=0.9), written([0.7], test=0.1)
    assert [(row.run, row.rank) for row in compare([worse, better]).rows] == [(better.id, 1), (worse.id, 2)]


def test_the_lower_error_wins_and_reaches_the_target():
    rows = compare([written([9, 5, 4], metric="rmse"), written([9, 2, 1], metric="rmse")], target=3).rows
    assert [(row.val, row.seconds_to_target) for row in rows] == [(1, 2), (4, None)]


def test_a_run_that_has_not_finished_has_no_rank():
    rows = compare([written([0.9], finished=False), written([0.5])]).rows
    assert [(row.rank, row.val, row.status) for row in rows] == [(1, 0.5, "finished"), (None, 0.9, "stopped")]


def test_the_time_to_a_score_is_the_mean_over_repeats_that_all_reach_it():
    run = written([0.1, 0.8, 0.8, 0.9], [0.1, 0.2, 0.3, 0.8])
    times = [compare([run], target=target).rows[0].seconds_to_target for target in (0.8, 0.85)]
    assert times == [3, None]


def test_loading_kernels_in_the_first_epoch_does_not_count_against_a_run():
    (row,) = compare([written([0.1, 0.2, 0.3, 0.8], first=30)], target=0.8).rows
    assert (row.seconds_to_target, row.messages_per_epoch) == (4, 1000)


def test_the_mean_curve_keeps_the_last_score_of_a_repeat_that_stopped_early():
    curve = compare([written([0.2, 0.4], [0.4, 0.6, 0.8])]).rows[0].curve
    assert curve.epochs == (1, 2, 3) and curve.seconds == (1, 2, 3)
    assert curve.scores == pytest.approx((0.3, 0.5, 0.6)) and curve.spreads == pytest.approx((0.1, 0.1, 0.2))


@pytest.mark.parametrize(
    ("both", "other", "cause"),
    [
        ([], {"data": "d2"}, "data"),
        ([], {"metric": "f1"}, "metric"),
        ([], {"sets": ["split.kind=random"]}, "split.kind"),
        ([], {"sets": ["split.setting=inductive"]}, "split.setting"),
        ([], {"sets": ["task.label=other"]}, "task.label"),
        (["split.kind=random"], {"sets": ["split.kind=random", "train.seeds=[1]"]}, "train.seeds"),
    ],
)
def test_runs_scored_on_different_things_are_ranked_apart(both, other, cause):
    comparison = compare([written([0.5], sets=both), written([0.6], **other)])
    assert [row.rank for row in comparison.rows] == [1, 1]
    assert "not comparable" in comparison.notes[0] and cause in comparison.notes[0]
    assert all(
        "not comparable" in text
        for text in (drawn(comparison), as_markdown(comparison), as_latex(comparison))
    )
    assert len({line["group"] for line in csv.DictReader(io.StringIO(as_csv(comparison)))}) == 2


def test_runs_are_named_by_the_settings_that_differ():
    runs = [
        written([0.6], sets=["model.layer=sage", "train.seeds=[1]"]),
        written([0.5], sets=["train.lr=0.1"]),
    ]
    comparison = compare(runs)
    assert [row.label for row in comparison.rows] == ["sage lr=0.01 seeds=[1]", "gcn lr=0.1 seeds=[0]"]
    assert comparison.notes == ()


def test_no_output_holds_a_test_score_of_a_sweep_that_has_no_winner_yet():
    runs = [written([score], sweep="sweep-x") for score in (0.5, 0.6)]
    for reveal in (False, True):
        comparison = compare(runs, reveal=reveal)
        command = ["compare", *(run.id for run in runs), "--json", *["--reveal-test"] * reveal]
        texts = [form(comparison) for form in (drawn, as_csv, as_markdown, as_latex, repr)]
        assert ["0.123" in text for text in (*texts, CliRunner().invoke(app, command).stdout)] == [reveal] * 6


def test_the_tables_fit_80_columns_with_every_figure_whole():
    sets = ["train.weight_decay=1e-5", "model.hidden=128", "model.input_dropout=0.25"]
    text = drawn(compare([written([0.5, 0.7], sets=sets), written([0.6]), written([0.1], finished=False)]))
    assert max(map(len, text.splitlines())) <= 80 and "…" not in text
    for figure in ("0.7000 ± 0.0100", "0.1235 ± 0.0200", "500 ms", "2.0 s", "3.0 MiB", "1,000", "never"):
        assert figure in text


@pytest.fixture
def hostile():
    comparison = compare([written([0.1, 0.6]), written([0.2, 0.5])])
    (group,) = comparison.groups
    rows = (replace(group.rows[0], label=HOSTILE, values={"task.label": HOSTILE}), group.rows[1])
    return replace(comparison, groups=(replace(group, title=HOSTILE, rows=rows),))


def test_users_text_is_no_formula_in_a_spreadsheet(hostile):
    first, second = csv.DictReader(io.StringIO(as_csv(hostile)))
    assert first["label"] == first["group"] == first["task.label"] == f"'{HOSTILE}"
    assert (float(second["val"]), int(second["peak_memory_bytes"])) == (0.5, 3 << 20)


def test_users_text_is_one_plain_cell_in_markdown(hostile):
    html = MarkdownIt("commonmark").enable("table").render(as_markdown(hostile))
    cells = [cell.text for cell in ElementTree.fromstring(f"<a>{html}</a>").iter("td")]
    assert len(cells) == 22 and cells[1] == HOSTILE.replace("\n\x1b", "  ")


def test_users_text_is_no_command_in_latex(hostile):
    text = as_latex(hostile)
    commands = set(re.findall(r"\\([a-z]+)", text))
    assert commands == {
        "begin",
        "end",
        "hline",
        "multicolumn",
        "pm",
        "textbar",
        "textless",
        "textgreater",
        "textbackslash",
    }
    assert not re.search(r"(?<!\\)[%#_$]", text.replace(r"$\pm$", ""))
    assert {len(re.findall(r"(?<!\\)&", line)) for line in text.splitlines()} == {0, 10}


def test_users_text_cannot_steer_the_terminal(hostile):
    assert "\x1b" not in drawn(hostile) and "[red]" in drawn(hostile, 200)


def test_the_image_has_a_curve_for_each_run(hostile, tmp_path):
    export(hostile, tmp_path / "curves.PNG")
    export(hostile, tmp_path / "curves.svg")
    with Image.open(tmp_path / "curves.PNG") as image:
        left, right = (image.convert("RGB").crop((x, 0, x + 600, image.height)) for x in (100, 850))
    for half in (left, right):
        assert {(31, 119, 180), (255, 127, 14)} <= {colour for _, colour in half.getcolors(1 << 20)}
    ElementTree.parse(tmp_path / "curves.svg")


def test_no_file_is_replaced_unasked(tmp_path):
    comparison, file = compare([written([0.5])]), tmp_path / "table.csv"
    file.write_text("mine")
    for path, words in (
        (file, "--force"),
        (tmp_path / "t.xlsx", "no format"),
        (tmp_path / "a/t.md", "no folder"),
    ):
        with pytest.raises(InputError, match=words):
            export(comparison, path)
    assert file.read_text() == "mine"
    export(comparison, file, overwrite=True)
    assert file.read_text().startswith("group,")
