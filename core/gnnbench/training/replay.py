"""A small full-batch step as a CUDA graph: launching its kernels one by one takes longer than running them."""

from contextvars import copy_context
from dataclasses import replace

import torch
from torch import Tensor

from gnnbench.kernels.device import SALT, form, subkey
from gnnbench.training.allocations import total_bytes
from gnnbench.training.assembly import Assembly
from gnnbench.training.bounds import step_ceiling
from gnnbench.training.feeder import Ready
from gnnbench.training.step import backpropagate

# A recording keeps its step's memory for good, and evaluation must fit beside it.
_DEVICE_SHARE = 1 / 16


def is_replayable(assembly: Assembly) -> bool:
    """By size alone, so that a resumed run decides the same. PyG's layers may wait for the GPU."""
    config, device, job, shape = assembly.config, assembly.device, assembly.job, assembly.shape
    if device.type != "cuda" or form(device) != "triton" or not assembly.sampler.fixed:
        return False
    sizes = job.graph.num_nodes, len(job.graph.indices), len(job.seeds) * (1 + job.negatives)
    small = step_ceiling(config, shape.features, shape.outputs, *sizes) < _DEVICE_SHARE * total_bytes(device)
    return small and not config.model.layer.startswith("pyg:")


class Replay:
    """Called like `backpropagate`, on batches that differ in their negatives at most."""

    def __init__(self, gradient: Tensor) -> None:
        self._gradient, self._salt = gradient, gradient.new_zeros(1, dtype=torch.int64)
        self._recorded: Ready | None = None

    def __call__(self, assembly: Assembly, ready: Ready, key: int) -> dict[str, Tensor]:
        seeds = ready.staged.seeds
        if self._recorded is None or self._recorded.staged.seeds.shape != seeds.shape:
            self._recorded = replace(ready, staged=replace(ready.staged, seeds=seeds.clone()))
            copy_context().run(self._record, assembly, self._recorded)
        elif assembly.job.negatives:
            self._recorded.staged.seeds.copy_(seeds)
        self._salt.fill_(subkey(key, 0))
        self._graph.replay()
        return self._shown

    def _record(self, assembly: Assembly, ready: Ready) -> None:
        """A first pass compiles the kernels, which a recording may not do, and leaves no trace."""
        SALT.set(self._salt)
        buffers = [(buffer, buffer.clone()) for buffer in assembly.network.buffers()]
        stream = torch.cuda.Stream(assembly.device)
        torch.cuda.synchronize(assembly.device)
        with torch.cuda.stream(stream):
            backpropagate(assembly, ready, 0)
        torch.cuda.synchronize(assembly.device)
        self._gradient.zero_()
        for buffer, before in buffers:
            buffer.copy_(before)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._shown = backpropagate(assembly, ready, 0)
