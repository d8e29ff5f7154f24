"""Run folders written by formula, so that screens can be looked at without waiting for a trainer."""

import json
import math
from dataclasses import asdict

from gnnbench.config.catalogue import known_facts
from gnnbench.config.defaults import resolve
from gnnbench.config.presets import load_config
from gnnbench.paths import runs_dir
from gnnbench.runs import events
from gnnbench.runs.folder import Manifest, RunFolder, write_json
from gnnbench.runs.reporter import event_line
from gnnbench.runs.state import State, write_state
from gnnbench.runs.telemetry import Sample

SIZE = events.DataSize(nodes=5000, edges=60_000, graphs=1, features=32)
PARTS = {
    "train": events.PartSize(examples=3000, nodes=5000, message_edges=51_000),
    "val": events.PartSize(examples=1000, nodes=5000, message_edges=51_000),
    "test": events.PartSize(examples=1001, nodes=5000, message_edges=54_000),
}


def epoch_row(repeat, epoch, *, epochs=60, top=0.9, **changes):
    """The loss falls, and validation is best two thirds of the way through."""
    at = epoch / epochs
    row = {
        "repeat": repeat, "epoch": epoch, "elapsed": 0.05 * epoch, "lr": 0.01, "best": at <= 2 / 3,
        "loss": 0.1 + 2 * math.exp(-6 * at), "val_loss": 0.3 + 1.8 * math.exp(-7 * at) + 0.2 * at,
        "val_metric": (top - 0.02 * repeat) * (1 - math.exp(-9 * at)) - 0.1 * max(at - 2 / 3, 0),
        "sampling": 0.01, "compute": 0.03, "evaluation": 0.01, "examples": 3000,
        "nodes": 2400, "messages": 18_000,
    }  # fmt: skip
    return events.Epoch(**row | changes)


def append(folder, *new):
    with folder.events.open("ab") as stream:
        stream.writelines(map(event_line, new))


def pictures(classes=("cat", "dog")):
    count = len(classes)
    dots = [(math.cos(i) + 3 * (i % count), math.sin(i * i) + i % count % 2, i % count) for i in range(200)]
    return events.Diagnostics(
        classes=list(classes),
        confusion=[[400 if true == said else 7 + true for said in range(count)] for true in range(count)],
        roc=[(i / 20, (i / 20) ** 0.2) for i in range(21)],
        precision_recall=[(i / 20, 1 - (i / 20) ** 6 / 2) for i in range(21)],
        embedding=dots,
    )


def scripted_run(
    name, *overrides, status="finished", message="", repeats=1, epochs=60, top=0.9, created=1e9, extras=None,
    baselines=None, diagnostics=None,
):  # fmt: skip
    config = load_config("demo", [f"train.epochs={epochs}", *overrides])
    resolved = resolve(config, known_facts(config.data))
    about = {
        "data": SIZE,
        "task": resolved.task.kind,
        "sampler": "full",
        "metric": "accuracy",
        "device": "cpu",
    }
    folder = RunFolder(runs_dir() / name)
    folder.path.mkdir(parents=True)
    write_json(folder.manifest_file, asdict(Manifest(created, "demo", config.as_dict())))
    write_json(folder.resolved, {"config": resolved.as_dict(complete=True)})
    write_state(folder, State(status=status, message=message, seconds=12, device="cpu"))
    append(
        folder, events.Started(repeats=repeats, epochs=epochs, **about), events.Note(text="Full batch fits.")
    )
    finished = []
    for repeat in range(repeats):
        ids = {"repeat": repeat, "seed": repeat, "fold": 0, "preparation_seconds": 0.4}
        rows = [
            epoch_row(repeat, n, epochs=epochs, top=top, extras=extras or {}) for n in range(1, epochs + 1)
        ]
        append(
            folder,
            events.RepeatStarted(steps=3, parameters=2632, parts=PARTS, **ids),
            events.Epochs(rows=rows),
        )
        if status == "finished":
            scores = {
                "val": {"accuracy": top - 0.02 * repeat},
                "test": {"accuracy": top - 0.03 - 0.02 * repeat},
            }
            best = {"best_epoch": epochs * 2 // 3, "epochs": epochs, "seconds_per_epoch": 0.04}
            finished.append(events.RepeatFinished(**ids, **scores, **best))
            append(folder, finished[-1])
    samples = (Sample(created + n, min(n + 1, 8) * 50 * 2**20, 180, 6 * 2**30, 16 * 2**30) for n in range(13))
    folder.telemetry.write_text("".join(json.dumps(asdict(sample)) + "\n" for sample in samples))
    if status == "finished":
        _finish(folder, about, finished, baselines or {}, diagnostics or pictures())
    return folder


def _finish(folder, about, repeats, baselines, diagnostics):
    def spread(part):
        scores = [getattr(repeat, part)["accuracy"] for repeat in repeats]
        return {"accuracy": events.Spread(mean=sum(scores) / len(scores), std=0.01 * (len(scores) - 1))}

    baselines = {name: {"accuracy": {"mean": score, "std": None}} for name, score in baselines.items()}
    result = events.Result(
        run=folder.id, val=spread("val"), test=spread("test"), baselines=baselines, repeats=repeats,
        seconds_per_epoch=0.04, preparation_seconds=0.4, peak_memory_bytes=400 * 2**20, **about,
    )  # fmt: skip
    folder.result.write_text(result.model_dump_json())
    folder.diagnostics.write_text(diagnostics.model_dump_json())
