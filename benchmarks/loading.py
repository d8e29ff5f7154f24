"""Load a CSV of edges with string ids: gnnbench cold and from its cache, and pandas with PyG.

    python benchmarks/loading.py --edges 10000000 [--peer PYTHON]

Each case runs in a process of its own. PYTHON is an interpreter that has pandas and PyG.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write_edges(file: Path, edges: int) -> None:
    import duckdb

    def end(salt: int) -> str:
        return f"'user_' || printf('%010x', hash(hash(range, {salt}) % {max(edges // 10, 2)}) >> 24)"

    duckdb.sql(f"SELECT {end(0)} AS source, {end(1)} AS target FROM range({edges})").write_csv(str(file))


def ours(file: Path) -> tuple[int, int]:
    from gnnbench.config.data import Data
    from gnnbench.data.load import load_dataset

    dataset = load_dataset(Data(edges=file))
    return dataset.nodes.rows, dataset.edges.rows


def peer(file: Path) -> tuple[int, int]:
    """`factorize` is several times faster than the dict of ids in PyG's own tutorial."""
    import pandas as pd
    import torch
    from torch_geometric.data import Data

    frame = pd.read_csv(file, dtype=str, keep_default_na=False)
    codes, ids = pd.factorize(pd.concat([frame["source"], frame["target"]]))
    data = Data(edge_index=torch.from_numpy(codes.reshape(2, -1)), num_nodes=len(ids)).sort()
    return data.num_nodes, data.num_edges


def measure(case: str, file: Path) -> None:
    start = time.perf_counter()
    nodes, edges = {"ours": ours, "peer": peer}[case](file)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{seconds:6.2f} s {time.process_time():6.2f} s of CPU {peak / 1e9:5.2f} GB"
        f"  {nodes:,} nodes, {edges:,} edges"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure[0], Path(options.measure[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "edges.csv"
        write_edges(file, options.edges)
        cases = [("gnnbench, cold", sys.executable, "ours"), ("gnnbench, cached", sys.executable, "ours")]
        cases += [("pandas with PyG", options.peer, "peer")] if options.peer else []
        for title, python, case in cases:
            print(f"{title:18}", end="", flush=True)
            command = [python, __file__, "--measure", case, str(file)]
            subprocess.run(command, env=os.environ | {"GNNBENCH_HOME": folder}, check=True)


if __name__ == "__main__":
    main()
