"""The graph layers. Each computes only its block's destinations, and its weights load into PyG's layer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.errors import InputError
from gnnbench.graph import Block
from gnnbench.kernels.affine import Fixed, Rows, graph_linear, linear
from gnnbench.kernels.attention import attend
from gnnbench.kernels.device import compiled
from gnnbench.kernels.edge_sum import edge_sum
from gnnbench.kernels.edges import EdgeList, edge_list
from gnnbench.kernels.sparse import Sparse
from gnnbench.models.dense import Linear, Mlp, glorot
from gnnbench.models.inputs import Inputs


class Layer(nn.Module):
    """`forward(x, messages, key, skip)` gives the layer's output plus `skip` of the destinations' input."""

    reads_sparse = True
    """It can take sparse features."""
    reads_own = False
    """It reads the destinations' rows apart from the sources'."""
    reads_degrees = False
    """It reads the senders' degrees."""
    is_local = True
    """A destination's output depends on its own messages alone."""

    def stage(self, block: Block, inputs: Inputs, *, backward: bool) -> Any:
        """The block as this layer reads it."""
        raise NotImplementedError


class SumLayer(Layer):
    """A layer that starts with a weighted sum of its senders, which can be taken before any weight is known."""

    def matrix(self, block: Block) -> Sparse:
        raise NotImplementedError

    def stage(self, block: Block, inputs: Inputs, *, backward: bool) -> Sparse:
        return self.matrix(block).staged(inputs.device, backward=backward)


class AffineLayer(SumLayer):
    """x' = A x Wᵀ + x[:n] Rᵀ + b"""

    def factors(self, skip: Linear | None) -> tuple[Linear, Tensor | None, Tensor]:
        """The module of W, and R and b with the skip's added."""
        raise NotImplementedError

    def forward(self, x: Rows, matrix: Sparse, key: int, skip: Linear | None) -> Tensor:
        lin, root, bias = self.factors(skip)
        return graph_linear(x, matrix, lin.weight, root, bias, lin.bf16)


class Dense(Layer, Linear):
    """x' = W x + b"""

    def forward(self, x: Rows, messages: None, key: int, skip: Linear | None) -> Tensor:  # type: ignore[override]
        if skip is None:
            return linear(x, self.weight, self.bias, self.bf16)
        return linear(x, self.weight + skip.weight, self.bias + skip.bias, self.bf16)


class Gcn(AffineLayer):
    """x'_i = W Σ_{j ∈ N(i) ∪ {i}} x_j / √((d_i + 1)(d_j + 1)) + b"""

    reads_degrees = True

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin = Linear(inputs, outputs, bias=False)
        self.lin.weight = glorot(outputs, inputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def matrix(self, block: Block) -> Sparse:
        scale = 1 / np.sqrt(block.degree + np.float32(1))
        return adjacency(block, scale[: block.num_dst], scale, loops=True)

    def factors(self, skip: Linear | None) -> tuple[Linear, Tensor | None, Tensor]:
        return (self.lin, None, self.bias) if skip is None else (self.lin, skip.weight, self.bias + skip.bias)


class Sage(AffineLayer):
    """x'_i = W_l mean_{j ∈ N(i)} x_j + W_r x_i + b"""

    reads_own = True

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin_l = Linear(inputs, outputs)
        self.lin_r = Linear(inputs, outputs, bias=False)

    def matrix(self, block: Block) -> Sparse:
        degree = block.degree[: block.num_dst]
        return adjacency(block, np.divide(1, degree, out=np.zeros_like(degree), where=degree != 0))

    def factors(self, skip: Linear | None) -> tuple[Linear, Tensor | None, Tensor]:
        root: Tensor = self.lin_r.weight
        bias: Tensor = self.lin_l.bias
        if skip is not None:
            root, bias = root + skip.weight, bias + skip.bias
        return self.lin_l, root, bias


class Gin(SumLayer):
    """x'_i = MLP(x_i + Σ_{j ∈ N(i)} x_j)"""

    def __init__(self, model: Model, inputs: int, outputs: int) -> None:
        super().__init__()
        self.nn = Mlp(model, (inputs, model.hidden, outputs), 0, norm=True)
        self.register_buffer("eps", torch.zeros(1))

    def matrix(self, block: Block) -> Sparse:
        return adjacency(block, loops=True)

    def forward(self, x: Rows, matrix: Sparse, key: int, skip: Linear | None) -> Tensor:
        lin = self.nn.first
        z = graph_linear(x, matrix, lin.weight, None, lin.bias, lin.bf16)
        return add_skip(self.nn.after_first(z, key), x, skip)


class Gine(Layer):
    """x'_i = MLP(x_i + Σ_{j ∈ N(i)} relu(x_j + W e_ji + b))"""

    reads_sparse = False

    def __init__(self, model: Model, inputs: int, outputs: int, edge_features: int) -> None:
        super().__init__()
        if not edge_features:
            raise InputError('model.layer "gine" reads edge features, and this data has none. Use "gin".')
        self.nn = Mlp(model, (inputs, model.hidden, outputs), 0, norm=True)
        self.lin = Linear(edge_features, inputs)
        self.register_buffer("eps", torch.zeros(1))

    def stage(
        self, block: Block, inputs: Inputs, *, backward: bool
    ) -> tuple[EdgeList, Tensor | None, np.ndarray | None]:
        edges = edge_list(
            adjacency(block), inputs.device, listed=not compiled(inputs.device), backward=backward
        )
        return edges, *inputs.edge_kinds(block.edge_ids)

    def forward(
        self, x: Tensor, messages: tuple[EdgeList, Tensor, np.ndarray | None], key: int, skip: Linear | None
    ) -> Tensor:
        return add_skip(self.nn(edge_sum(x, *messages, self.lin.weight, self.lin.bias), key), x, skip)


class Gat(Layer):
    """x'_i = ‖_heads Σ_{j ∈ N(i) ∪ {i}} softmax_j(leaky_relu(a_src · W x_j + a_dst · W x_i)) W x_j + b"""

    def __init__(self, inputs: int, outputs: int, heads: int, rate: float) -> None:
        super().__init__()
        channels = per_head(outputs, heads)
        self.rate = rate
        self.lin = Linear(inputs, outputs, bias=False)
        self.lin.weight = glorot(outputs, inputs)
        self.att_src, self.att_dst = glorot(1, heads, channels), glorot(1, heads, channels)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def stage(self, block: Block, inputs: Inputs, *, backward: bool) -> EdgeList:
        matrix = adjacency(block, loops=True)
        return edge_list(matrix, inputs.device, listed=not compiled(inputs.device), backward=backward)

    def forward(self, x: Rows, edges: EdgeList, key: int, skip: Linear | None) -> Tensor:
        rate = self.rate if self.training else 0
        return add_skip(attend(self.lin(x), edges, self.att_src, self.att_dst, self.bias, rate, key), x, skip)


def per_head(width: int, heads: int) -> int:
    if width % heads:
        raise InputError(
            f"A layer {width} wide cannot be shared among {heads} heads. "
            "Make model.hidden and model.output multiples of model.heads."
        )
    return width // heads


def adjacency(
    block: Block,
    row_scale: np.ndarray | None = None,
    column_scale: np.ndarray | None = None,
    loops: bool = False,
) -> Sparse:
    return Sparse(
        block.indptr,
        block.indices,
        block.num_src,
        block.weight,
        row_scale,
        column_scale,
        loops,
        block.symmetric,
    )


def own_rows(x: Rows, count: int) -> Rows:
    """The destinations' rows. A slice of everything would still cost a copy in the backward pass."""
    if isinstance(x, Tensor):
        return x if len(x) == count else x[:count]
    assert x.own is not None
    return x.own if isinstance(x.own, Tensor) else Fixed(x.own, x.own)


def add_skip(z: Tensor, x: Rows, skip: Linear | None) -> Tensor:
    return z if skip is None else z + skip(own_rows(x, len(z)))
