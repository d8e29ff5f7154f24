"""Numbers and users' text as the command line and the workbench show them."""

import math
import re
import time

MISSING = "n/a"

_METRICS = {
    "roc_auc": "ROC-AUC", "f1": "F1", "mrr": "MRR", "hits_at_k": "Hits@K",
    "rmse": "RMSE", "mae": "MAE", "r2": "R²",
}  # fmt: skip
# Control characters but the line feed, those that reorder text, and the surrogates of undecodable names.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: object) -> str:
    """Text that cannot steer a terminal. It still needs to be drawn as plain text, not as markup."""
    return _UNSAFE.sub(lambda found: " " if found[0] in "\t\r" else "?", str(text))


def size(amount: float | None) -> str:
    """Bytes, such as 412 MiB."""
    if amount is None:
        return MISSING
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 999.5:
            return f"{amount:.{int(amount < 99.95 and unit != 'B')}f} {unit}"
        amount /= 1024
    return f"{amount:,.1f} TiB"


def duration(seconds: float | None) -> str:
    """An int is shown in whole seconds, as a clock should be."""
    if seconds is None or not math.isfinite(seconds):
        return MISSING
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms" if seconds >= 1e-6 else "0 s"
    if seconds < 59.5:
        return f"{seconds:.{int(seconds < 9.95 and not isinstance(seconds, int))}f} s"
    whole = round(seconds)
    if whole < 3600:
        return f"{whole // 60}m {whole % 60:02}s"
    if whole < 86400:
        return f"{whole // 3600}h {whole // 60 % 60:02}m"
    return f"{whole // 86400:,}d {whole // 3600 % 24:02}h"


def count(amount: float | None) -> str:
    """In full below a hundred thousand, then such as 169k and 2.32M."""
    if amount is None:
        return MISSING
    if amount < 99_999.5:
        return f"{amount:,.0f}"
    for unit in "kMG":
        amount /= 1000
        if amount < 999.5:
            return f"{amount:.3g}{unit}"
    return f"{amount / 1000:,.1f}T"


def number(value: float | None) -> str:
    """A loss or a score, in at most about nine characters."""
    if value is None:
        return MISSING
    if value and not 1e-3 <= abs(value) < 1e6:
        return f"{value:.2e}"
    return f"{value:.4f}" if abs(value) < 100 else f"{value:,.1f}"


def spread(mean: float | None, std: float | None) -> str:
    """The deviation is left out where there is none, as with one seed."""
    if mean is None or not std:
        return number(mean)
    return f"{number(mean)} ± {f'{std:.4f}' if 1e-3 <= abs(mean) < 100 else number(std)}"


def ago(moment: float | None) -> str:
    if not moment:
        return MISSING
    seconds = time.time() - moment
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def metric_name(metric: str | None) -> str:
    return MISSING if metric is None else _METRICS.get(metric, metric.replace("_", " "))
