"""GAT's aggregation: out_i = Σ_j softmax_j(leaky_relu(a·h_j + b·h_i)) h_j + bias, over i's senders and i."""

import torch
from torch import Tensor
from torch.nn import functional

from gnnbench.kernels.edges import EdgeList, joined

SLOPE = 0.2


def attend(
    h: Tensor, edges: EdgeList, att_src: Tensor, att_dst: Tensor, bias: Tensor, rate: float, key: int
) -> Tensor:
    """h is [sources, heads · channels] and each `att` is [1, heads, channels]. A weight counts as copies."""
    h = h.view(len(h), *att_src.shape[1:])
    sent, heard = (h * att_src).sum(-1), (h[: len(edges)] * att_dst).sum(-1)
    parts = []
    for rows, messages in edges.chunks(len(bias)):
        senders, receivers = edges.index[:, messages].long()
        receivers = receivers - rows.start
        own = functional.leaky_relu(sent[rows] + heard[rows], SLOPE)
        score = sent.index_select(0, senders) + heard[rows].index_select(0, receivers)
        score = functional.leaky_relu(score, SLOPE)
        if edges.weight is not None:
            score = score + edges.weight[messages, None].log()
        top = own.detach().scatter_reduce(0, receivers[:, None].expand_as(score), score.detach(), "amax")
        own, score = (own - top).exp(), (score - top.index_select(0, receivers)).exp()
        total = own.index_add(0, receivers, score)
        own, score = functional.dropout(own, rate), functional.dropout(score, rate)
        out = (h[rows] * own[..., None]).index_add(
            0, receivers, h.index_select(0, senders) * score[..., None]
        )
        parts.append(torch.addcdiv(bias.view_as(att_src), out, total[..., None]).flatten(1))
    return joined(parts)
