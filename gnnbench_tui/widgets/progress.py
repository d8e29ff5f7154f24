"""The lines of the live view that are words and numbers: status, time, splits, repeats and the log."""

from statistics import fmean

from rich.text import Text

from gnnbench.runs.history import Summary
from gnnbench.runs.state import read_desire
from gnnbench.runs.view import Repeat, RunView
from gnnbench_tui.cli.formats import clean, count, duration, metric_name, number, size, spread
from gnnbench_tui.cli.live import describe_data
from gnnbench_tui.cli.output import STATUS_STYLES, stage_text
from gnnbench_tui.widgets.columns import Cell, aligned, bar, between, table, wrapped

_PRINTED_LINES = 200
_PHASES = ("sampling", "transfer", "compute", "evaluation")
_EXAMPLES = {
    "node": "labelled nodes",
    "edge": "supervision edges",
    "link": "supervision edges",
    "graph": "graphs",
}


def status_lines(view: RunView, summary: Summary, width: int) -> list[Text]:
    started = view.started
    about = [summary.dataset, started.task if started else summary.task, summary.layer]
    if (head := summary.settings.get("task", {}).get("head", "linear")) != "linear":
        about.append(head)
    about += [started.sampler, started.device] if started else []
    status = "stopping" if view.state.alive and read_desire(view.folder) in ("stop", "kill") else view.status
    title = Text.assemble(
        (f"● {status}", STATUS_STYLES[view.status]), "  ", (view.folder.id, "bold"), "  ",
        (" · ".join(filter(None, about)), "muted"),
    )  # fmt: skip
    times = f"{duration(view.state.elapsed)}"
    if view.status == "running" and view.seconds_left is not None:
        times += f" · {duration(view.seconds_left)} left"
    return [between(title, Text(times), width), *_second_line(view, width)]


def _second_line(view: RunView, width: int) -> list[Text]:
    if view.state.message:
        return wrapped(clean(view.state.message), width, STATUS_STYLES[view.status])[:5]
    if result := view.result:
        line = Text(f"{metric_name(result.metric)}  ")
        for name, scores in ({"test": result.test, "val": result.val} | result.baselines).items():
            if score := scores.get(result.metric):
                shown = (spread(score.mean, score.std), "strong") if name == "test" else number(score.mean)
                line += Text.assemble((f"{name.replace('_', ' ')} ", "muted"), shown, "  ")
        return [line]
    fraction, words = view.fraction, "Starting" if view.state.alive else ""
    if (stage := view.stage) and view.state.alive:
        fraction = stage.done / stage.total if stage.total else fraction
        words = stage_text(stage.name, 0, 0)
    elif view.started and (repeat := view.current.started):
        words = f"epoch {int(view.epochs_done):,}/{view.started.epochs:,}"
        if view.step:
            words += f" · step {view.step.step:,}/{repeat.steps:,} · loss {view.step.loss:.4g}"
        if view.started.repeats > 1:
            words = f"repeat {repeat.repeat + 1}/{view.started.repeats} · {words}"
    line = Text.assemble(bar(width // 4, (fraction, "accent")), f" {fraction:4.0%}  ", words)
    costs = [f"{duration(view.seconds_per_epoch)}/epoch"] * bool(view.seconds_per_epoch)
    costs += [size(view.memory.last.used)] if view.memory.last else []
    while costs and line.cell_len + len(" · ".join(costs)) + 2 > width:
        del costs[0]
    return [between(line, Text(" · ".join(costs), "muted"), width)]


def time_lines(view: RunView, repeat: Repeat, width: int) -> list[Text]:
    rows = repeat.rows[-20:]
    if not rows:
        return [Text("Known after the first epoch.", "muted")]
    seconds = [fmean(getattr(row, phase) for row in rows) for phase in _PHASES]
    total = sum(seconds) or 1
    widths, phases = (10, max(width - 28, 4), 8, 4), []
    for phase, part in zip(_PHASES, seconds, strict=True):
        share = round(part / total, 2)
        phases.append(
            aligned(
                (phase, bar(widths[1], (share, "accent")), duration(round(part, 5)), f"{share:.0%}"), widths
            )
        )
    training = sum(seconds[:3])
    speed = count(fmean(row.examples for row in rows) / training if training else None)
    steps = repeat.started.steps if repeat.started else None
    facts = {
        "epoch": f"{duration(training)} · {speed} examples/s",
        "batch": f"{count(rows[-1].nodes)} nodes · {count(rows[-1].messages)} messages",
        "steps": f"{count(steps)} an epoch · lr {rows[-1].lr:.3g}",
    }
    named = [(Text(name, "muted"), words) for name, words in facts.items()]
    return [*phases, Text(), *table((), named, left=(0, 1))]


def split_lines(view: RunView, repeat: Repeat, width: int) -> list[Text]:
    if not (view.started and repeat.started):
        return [Text("Known once the data is split.", "muted")]
    parts, data = repeat.started.parts, view.started.data
    counts = {
        _EXAMPLES.get(view.started.task, "pairs"): "examples",
        "message edges": "message_edges",
        "nodes": "nodes",
    }
    rows = [
        [name, *(count(getattr(part, field)) for part in parts.values())] for name, field in counts.items()
    ]
    prepared = duration(repeat.started.preparation_seconds)
    model = f"{repeat.started.parameters:,} parameters, prepared in {prepared}"
    return [*table(("", *parts), rows), Text(), *wrapped(f"{describe_data(data)}\n{model}", width, "muted")]


def repeat_lines(view: RunView, shown: Repeat, height: int) -> list[Text]:
    """The seeds and folds so far. A test score exists only once its repeat has finished."""
    if not (view.started and view.repeats):
        return [Text("None has started.", "muted")]
    metric, place = view.started.metric, 0
    rows: list[list[Cell]] = []
    for repeat in view.repeats.values():
        if started := repeat.started:
            done, best = repeat.finished, repeat.best
            place = len(rows) if repeat is shown else place
            rows.append([
                Text(f"▸ {started.seed}", "accent") if repeat is shown else f"  {started.seed}",
                str(started.fold),
                f"{done.best_epoch if done else best.epoch if best else 0:,}",
                number(done.val.get(metric) if done else best.val_metric if best else None),
                number(done.test.get(metric)) if done and done.test else "",
            ])  # fmt: skip
    header, *lines = table(("  seed", "fold", "best epoch", "val", "test"), rows)
    first = max(0, min(place - (height - 1) // 2, len(lines) - (height - 1)))
    return [header, *lines[first:]]


def log_lines(view: RunView, width: int) -> list[Text]:
    entries = [(note.text, "warn" if note.warning else "") for note in view.notes]
    if started := view.started:
        entries.insert(
            0, (f"Training a {started.task} task on {started.device}, sampler {started.sampler}.", "")
        )
        for done in view.finished:
            name = f"Seed {done.seed}" + f", fold {done.fold}" * any(other.fold for other in view.finished)
            ending = "stopped early after" if done.epochs < started.epochs else "ran all"
            threshold = "" if done.threshold is None else f", with threshold {done.threshold:.3g}"
            entries += [
                (f"{name} {ending} {done.epochs:,} epochs; the best was {done.best_epoch:,}{threshold}.", "")
            ]
    entries += [(printed, "muted") for printed in view.log().splitlines()[-_PRINTED_LINES:]]
    entries += [(view.state.message, STATUS_STYLES[view.status])]
    return [line for text, style in entries for line in wrapped(clean(text), width, style)]
