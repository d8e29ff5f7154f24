"""What a sweep adds to the training of 20 Cora configurations: python -m benchmarks.sweep"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from gnnbench.analysis.comparison.table import compare
from gnnbench.runs.folder import find_run

GRID = ("--vary=train.lr=0.002,0.005,0.01,0.02,0.05", "--vary=model.dropout=0.2,0.4,0.5,0.6")


def timed(*arguments: str) -> tuple[float, Any]:
    command = [str(Path(sys.executable).with_name("gnnbench")), *arguments, "--preset=cora-gcn", "--json"]
    began = time.perf_counter()
    output = subprocess.run([*command, "--foreground"], capture_output=True, check=True).stdout
    return time.perf_counter() - began, json.loads(output)


def main() -> None:
    timed("--set=train.epochs=1")  # Fills the caches.
    start, alone = timed("--set=train.epochs=1")
    wall, sweep = timed("sweep", *GRID)
    rows = compare([find_run(run["run"]) for run in sweep["runs"]]).rows
    training = sum(row.curve.seconds[-1] for row in rows)
    peaks = [run["peak_memory_bytes"] >> 20 for run in sweep["runs"]]
    print(f"sweep {wall:.1f} s, one start {start:.1f} s, training with validation {training:.1f} s")
    print(f"(sweep - start) / training = {(wall - start) / training:.2f}")
    print(f"peak memory {min(peaks)}-{max(peaks)} MiB, and {alone['peak_memory_bytes'] >> 20} MiB alone")


if __name__ == "__main__":
    main()
