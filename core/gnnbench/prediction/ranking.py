"""The k likeliest new links of each node, a few nodes at a time."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gnnbench.errors import InputError
from gnnbench.graph import Graph
from gnnbench.models.heads import ProductHead
from gnnbench.models.inference import Inference
from gnnbench.models.network import Network, evaluating
from gnnbench.prediction.subject import WHOLE, Subject
from gnnbench.sampling.blocks import ranges

MAX_SUGGESTIONS = 100_000_000
MAX_PAIRS = 10**13
_NUMBERS_AT_ONCE = 2**24


def top_links(subject: Subject, k: int, only: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """int32 [n, 2] pairs that no edge joins, their ranks from 1 and their scores, node by node.

    Where no node is both a source and a target, as with users and films, links go from one side to the other.
    """
    assembly, dataset = subject.assembly, subject.experiment.dataset
    nodes = dataset.nodes.rows
    sends, receives = (np.bincount(ends, minlength=nodes) > 0 for ends in dataset.edge_index)
    two_sided = receives.any() and not (sends & receives).any()
    sources = only if only is not None else np.flatnonzero(~receives) if two_sided else np.arange(nodes)
    k = min(k, nodes)
    if len(sources) * k > MAX_SUGGESTIONS or len(sources) * nodes > MAX_PAIRS:
        raise InputError(
            f"The top {k:,} links of {len(sources):,} nodes among {nodes:,} are past the limit of "
            f"{MAX_SUGGESTIONS:,} rows or {MAX_PAIRS:,} pairs. Name fewer nodes with --only, or lower --top."
        )
    scene = assembly.scene(WHOLE)
    inside = scene.view.local(np.arange(nodes, dtype=np.int32))
    h = Inference(assembly.network, scene.view.graph, scene.inputs, inside)()
    # A graph lists who each node hears from, so the edges go in backwards.
    linked = Graph.from_edges(dataset.edge_index[::-1], nodes, both_ways=not dataset.directed)
    side, owner = (torch.from_numpy(a).to(h.device) for a in (receives, dataset.graph_of_node))
    found = []
    with evaluating(assembly.network):
        against_all, cost = _scorer(assembly.network, h)
        step = max(_NUMBERS_AT_ONCE // (nodes * cost), 1)
        for start in range(0, len(sources), step):
            assembly.progress("Ranking links", start, len(sources))
            chunk = sources[start : start + step]
            own, scores = torch.from_numpy(chunk).to(h.device), against_all(chunk)
            scores[_known(linked, chunk)] = -torch.inf
            if two_sided:
                scores.masked_fill_(side[own, None] == side, -torch.inf)
            if dataset.facts.graphs > 1:
                scores.masked_fill_(owner[own, None] != owner, -torch.inf)
            found.append([part.cpu() for part in scores.topk(k)])
    best, targets = (torch.cat(column).numpy() for column in zip(*found, strict=True))
    row, rank = np.nonzero(best > -np.inf)
    return np.column_stack([sources[row], targets[row, rank]]).astype(np.int32), rank + 1, best[row, rank]


def _scorer(network: Network, h: Tensor) -> tuple[Callable[[np.ndarray], Tensor], int]:
    """A function from some nodes to their scores [some, all], and the numbers that it holds for each pair."""
    head = network.head
    if isinstance(head, ProductHead):
        left, right = head.ends(h, 0)
        bias = 0 if head.bias is None else head.bias
        return lambda some: (left[some] @ right.T).add_(bias), 1

    def pair_by_pair(some: np.ndarray) -> Tensor:
        pairs = np.column_stack([np.repeat(some, len(h)), np.tile(np.arange(len(h)), len(some))])
        return network.score(h, pairs).view(len(some), len(h))

    return pair_by_pair, h.shape[1]


def _known(linked: Graph, chunk: np.ndarray) -> tuple[Tensor, Tensor]:
    """The (row of the chunk, node) of each link that exists, and of each node with itself."""
    sizes, messages = ranges(linked.indptr[chunk], linked.indptr[chunk + 1])
    rows = np.arange(len(chunk))
    return (
        torch.from_numpy(np.concatenate([np.repeat(rows, sizes), rows])),
        torch.from_numpy(np.concatenate([linked.indices[messages], chunk])),
    )
