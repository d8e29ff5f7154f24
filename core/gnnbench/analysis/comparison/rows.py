"""One run's line of a comparison."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from gnnbench.analysis.comparison.curves import Curve, mean_curve, repeat_curve
from gnnbench.analysis.comparison.gradients import gradient_variance
from gnnbench.analysis.comparison.labels import Values
from gnnbench.analysis.sweeps.folder import pruned_mark
from gnnbench.config.settings import flatten
from gnnbench.runs.folder import read_json
from gnnbench.runs.view import RunView


@dataclass(frozen=True)
class Row:
    """None is a figure that is not known, or not shown."""

    run: str
    status: str
    """A run's status, or "pruned"."""
    message: str = ""
    bad_input: bool = False
    sweep: str | None = None
    label: str = ""
    values: Values = field(default_factory=dict)
    """The settings that tell it from the other rows."""
    asked: Values = field(default_factory=dict)
    settings: Values = field(default_factory=dict)
    """With every default."""
    fingerprint: str | None = None
    metric: str | None = None
    device: str | None = None
    rank: int | None = None
    """Among the finished runs of its group, by validation alone."""
    repeats: int = 0
    val: float | None = None
    """Of a run that has not finished, the best so far."""
    val_std: float | None = None
    test: float | None = None
    test_std: float | None = None
    seconds_to_target: float | None = None
    seconds_per_epoch: float | None = None
    preparation_seconds: float | None = None
    peak_memory_bytes: int | None = None
    messages_per_epoch: float | None = None
    gradient_variance: float | None = None
    curves: tuple[Curve, ...] = ()
    """One for each repeat."""

    @property
    def has_ended(self) -> bool:
        return self.status in ("finished", "failed", "pruned")

    @cached_property
    def curve(self) -> Curve:
        return mean_curve(self.curves)


def read_row(view: RunView) -> Row:
    """From a view that has been polled. The test score is still in it."""
    folder, started, result = view.folder, view.started, view.result
    manifest, resolved = folder.manifest(), read_json(folder.resolved) or {}
    settings = flatten(resolved.get("config", manifest.settings))
    repeats = list(view.repeats.values())
    epochs = [row for repeat in repeats for row in repeat.rows[-20:]]
    figures: Values = {}
    if result:
        val, test = result.val[result.metric], result.test[result.metric]
        figures = result.model_dump(include={"seconds_per_epoch", "peak_memory_bytes"})
        figures |= {"val": val.mean, "val_std": val.std, "test": test.mean, "test_std": test.std}
        figures["preparation_seconds"] = result.preparation_seconds / max(len(result.repeats), 1)
        figures["gradient_variance"] = gradient_variance(folder)
    elif best := [r.best.val_metric for r in repeats if r.best and r.best.val_metric is not None]:
        figures["val"] = fmean(best)
    facts = result or started
    return Row(
        run=folder.id,
        status="pruned" if view.status == "stopped" and pruned_mark(folder).exists() else view.status,
        message=view.state.message,
        bad_input=view.state.bad_input,
        sweep=manifest.sweep,
        asked=flatten(manifest.settings),
        settings=settings,
        fingerprint=resolved.get("fingerprint"),
        metric=facts.metric if facts else None,
        device=facts.device if facts else None,
        repeats=len(view.finished),
        messages_per_epoch=fmean(row.messages * row.batches for row in epochs) if epochs else None,
        curves=tuple(curve for curve in map(repeat_curve, repeats) if curve.epochs),
        **figures,
    )
