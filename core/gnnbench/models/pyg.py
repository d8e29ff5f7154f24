"""Any convolution of PyTorch Geometric, by name."""

import inspect
from types import SimpleNamespace
from typing import Any, get_type_hints

import torch
from torch import Tensor

from gnnbench.config.schema import Model
from gnnbench.errors import InputError, suggest
from gnnbench.graph import Block
from gnnbench.kernels.edges import EdgeList, edge_list, joined
from gnnbench.models.dense import Linear
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import Layer, add_skip, adjacency, per_head


class PygLayer(Layer):
    reads_sparse = False
    bf16 = False

    def __init__(self, model: Model, inputs: int, outputs: int, heads: int, edge_features: int) -> None:
        super().__init__()
        kind = _convolution(model.layer)
        takes, reads = inspect.signature(kind).parameters, inspect.signature(kind.forward).parameters
        arguments: dict[str, Any] = {"in_channels": inputs, "out_channels": outputs}
        if "heads" in takes:
            arguments["heads"] = heads
            if "concat" in takes and model.options.get("concat", takes["concat"].default):
                arguments["out_channels"] = per_head(outputs, heads)
        self.reads_features = bool(edge_features) and "edge_dim" in takes and "edge_attr" in reads
        if self.reads_features:
            arguments["edge_dim"] = edge_features
        self.reads_weight = "edge_weight" in reads
        self.is_local = is_local(model.layer)
        self.outputs = outputs
        try:
            if "out_channels" not in takes:
                raise TypeError("it takes no out_channels")
            self.conv = kind(**(arguments | model.options))
            self._try(inputs, edge_features)
        except Exception as error:
            raise InputError(
                f"model.layer {model.layer} cannot be used: {error}. It must map node features and edges to "
                f"{outputs} channels; give its other arguments in model.options, and its heads in model.heads."
            ) from error

    def stage(self, block: Block, inputs: Inputs, *, backward: bool) -> tuple[EdgeList, Tensor | None]:
        features = inputs.edge_rows(block.edge_ids) if self.reads_features else None
        return edge_list(adjacency(block), inputs.device, listed=True, backward=backward), features

    def forward(
        self, x: Tensor, messages: tuple[EdgeList, Tensor | None], key: int, skip: Linear | None
    ) -> Tensor:
        edges, features = messages
        chunks = list(edges.chunks(max(x.shape[1], self.outputs)))
        if len(chunks) == 1 or not self.is_local:
            z = self._convolve(x, edges.ends(slice(None)), edges.weight, features)
            # The copy is ours to overwrite, where the layer's backward pass may need its own output.
            return add_skip(z[: len(edges)].to(torch.float32, copy=True), x, skip)
        parts = []
        for rows, run in chunks:
            own = torch.arange(rows.start, rows.stop, device=x.device)
            used, local = torch.cat([own, edges.ends(run).flatten()]).unique(return_inverse=True)
            extras = (None if values is None else values[run] for values in (edges.weight, features))
            z = self._convolve(x[used], local[len(own) :].view(2, -1), *extras)
            parts.append(z[local[: len(own)]].float())
        return add_skip(joined(parts), x, skip)

    def _convolve(self, x: Tensor, index: Tensor, *extras: Tensor | None) -> Tensor:
        weight, features = extras
        named = {"edge_weight": weight if self.reads_weight else None, "edge_attr": features}
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.bf16):
            return self.conv(x, index, **{name: value for name, value in named.items() if value is not None})

    @torch.no_grad()
    def _try(self, inputs: int, edge_features: int) -> None:
        if getattr(self.conv, "cached", False):
            raise ValueError("cached = true would answer every graph from the first one")
        features = torch.ones(2, edge_features) if self.reads_features else None
        self.conv.eval()
        out = self._convolve(torch.ones(3, inputs), torch.tensor([[0, 1], [1, 0]]), None, features)
        self.conv.train()
        if out.shape != (3, self.outputs):
            raise ValueError(f"it gives {out.shape[-1]} channels")


def is_local(layer: str) -> bool:
    """It takes a bipartite graph. The others normalise by the senders' degrees or walk several hops."""
    reads = inspect.signature(_convolution(layer).forward).parameters
    return "x" in reads and "tuple" in str(reads["x"].annotation).lower()


def _convolution(layer: str) -> Any:
    from torch_geometric.nn import conv

    mend_inspector()
    name = layer.removeprefix("pyg:")
    names = [known for known in conv.__all__ if known != "MessagePassing"]
    if name not in names:
        raise InputError(f'PyTorch Geometric has no convolution "{name}". {suggest(name, names)}')
    return getattr(conv, name)


def mend_inspector() -> None:
    """PyG 2.8 reads its layers' annotations through a private call that Python 3.15 refuses."""
    from torch_geometric import inspector

    def eval_type(value: Any, names: dict[str, Any]) -> Any:
        holder = SimpleNamespace(__annotations__={"value": value})
        return value and get_type_hints(holder, names, include_extras=True)["value"]

    inspector.eval_type = eval_type
