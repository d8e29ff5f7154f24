"""GINE's aggregation: out_i = x_i + Σ_e w_e relu(x_j + W f_e + b)."""

from torch import Tensor
from torch.nn import functional

from gnnbench.kernels.edges import EdgeList, joined


def edge_sum(x: Tensor, edges: EdgeList, features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    parts = []
    for rows, messages in edges.chunks(len(bias)):
        senders, receivers = edges.index[:, messages]
        sent = (x.index_select(0, senders) + functional.linear(features[messages], weight, bias)).relu()
        if edges.weight is not None:
            sent = sent * edges.weight[messages, None]
        parts.append(x[rows].index_add(0, receivers - rows.start, sent))
    return joined(parts)
