"""A finished run on stdout."""

from rich.text import Text

from gnnbench.runs.events import Result, Spread
from gnnbench_tui.cli.formats import clean, duration, metric_name, size, spread
from gnnbench_tui.cli.output import ACCENT, console, table


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print(result.model_dump_json(), flush=True)
        return
    rows, several = [], len(result.repeats) > 1
    for metric in dict.fromkeys([result.metric, *result.test]):
        cells = (metric_name(metric), _cell(result.val, metric, several), _cell(result.test, metric, several))
        rows.append([Text(cell, style=f"bold {ACCENT}" if metric == result.metric else "") for cell in cells])
    for name, scores in result.baselines.items():
        cells = (clean(f"{name.replace('_', ' ')}, no model"), "", _cell(scores, result.metric, several))
        rows.insert(1, [Text(f"  {cell}", style="dim") for cell in cells])
    over = f"mean ± std of {len(result.repeats)}" if several else ""
    screen = console()
    screen.print(table([over, "validation", "test"], rows, right=(1, 2)))
    costs = f"{duration(result.seconds_per_epoch)} an epoch, peak memory {size(result.peak_memory_bytes)}"
    screen.print(clean(f"\nRun {result.run} on {result.device}: {costs}"), style="dim")


def _cell(scores: dict[str, Spread], metric: str, several: bool) -> str:
    if (score := scores.get(metric)) is None:
        return ""
    # Repeats that agree exactly still get their ±, or the column would not line up.
    return spread(score.mean, score.std) + " ± 0.0000" * (several and score.std == 0)
