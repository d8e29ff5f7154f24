"""`gnnbench predict`."""

from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnbench_tui.cli.formats import metric_name, number
from gnnbench_tui.cli.options import Json, Run, complete_setting
from gnnbench_tui.cli.output import console, print_json, say, showing_progress, table

if TYPE_CHECKING:
    from gnnbench.prediction.table import Predictions

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 10, 7


def predict(
    run: Run,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help="New data, in the form of the run's own. By default the run's."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="A .csv, .tsv or .parquet file, or for embeddings .npy."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Write each node's or graph's vector instead.")
    ] = False,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score the pairs of ids in this table.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", help="Suggest K new links for each node.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Suggest links for this node alone. May be repeated."),
    ] = None,
    repeat: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Which seed's or fold's model, from 0. By default the best on validation."
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            "-s",
            metavar="data.KEY=VALUE",
            help="Change one file or option of the data. May be repeated.",
            autocompletion=complete_setting,
        ),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="cpu, cuda or cuda:N. By default a GPU if the run used one.")
    ] = "auto",
    as_json: Json = False,
) -> None:
    """Write a run's predictions or embeddings, for its own data or for new data."""
    from gnnbench.config.settings import overlay, parse_override
    from gnnbench.runs.folder import find_run
    from gnnbench.runs.libraries import loading_libraries

    folder = find_run(run)
    changes: dict[str, Any] = reduce(overlay, map(parse_override, overrides or ()), {})
    with showing_progress() as progress:
        progress("Loading the model")
        with loading_libraries():
            from gnnbench.prediction import predict as engine
        request = engine.Request(
            files or None,
            changes,
            embeddings,
            pairs,
            top,
            only or (),
            out and out.expanduser(),
            force,
            repeat,
            device,
        )
        predictions = engine.predict(folder, request, progress)
    for note in predictions.notes:
        say(note, "yellow")
    if as_json:
        facts = {name: getattr(predictions, name) for name in ("run", "repeat", "metric", "scores", "notes")}
        print_json(facts | {"rows": len(predictions), "out": out and str(out.absolute())})
        return
    if out is None:
        _preview(predictions)
    _print_scores(predictions)
    rows = f"{len(predictions):,} row{'s' * (len(predictions) != 1)}"
    say(f"Wrote {rows} to {out}" if out else f"To write all {rows}, add --out predictions.csv")


def _preview(predictions: "Predictions") -> None:
    columns = predictions.head(_PREVIEW_ROWS).columns
    names = list(columns)
    if len(names) > _PREVIEW_COLUMNS:
        names = [*names[: _PREVIEW_COLUMNS - 3], "…", *names[-2:]]
    numeric = [at for at, name in enumerate(names) if name in columns and columns[name].dtype != object]
    shown = [columns[name].tolist() if name in columns else ["…"] * len(columns["id"]) for name in names]
    console().print(
        table(names, [[_cell(cell) for cell in row] for row in zip(*shown, strict=True)], numeric)
    )


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    return number(value) if isinstance(value, float) else str(value)


def _print_scores(predictions: "Predictions") -> None:
    if not (groups := predictions.scores):
        return
    metrics = dict.fromkeys([predictions.metric, *next(iter(groups.values()))])
    rows = [
        [metric_name(name), *(number(scores.get(name)) for scores in groups.values())] for name in metrics
    ]
    console().print(table(["", *groups], rows, right=(1, 2)))
