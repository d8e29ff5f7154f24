"""On PYTHONPATH, this shows a sweep's coordinator three GPUs, of which another program fills the first.

Its workers see none, so they train on the CPU.
"""

import sys

if "gnnbench.analysis.sweeps.coordinator" in sys.orig_argv:
    from gnnbench.runs import gpus

    gpus.cuda_uuids = lambda: ("a", "b", "c")
    gpus.read_gpu = lambda index: gpus.Gpu(index, "abc"[index], used=1 if index else 90, total=100)
