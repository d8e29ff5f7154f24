"""Hiding links: which edges carry messages, which supervise, and the frozen non-edges they are scored against.

The unit is the unordered pair, so a hidden link takes its reverse and its parallel edges with it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gnnbench.config.splits import Split
from gnnbench.config.tasks import LinkTask
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL, Dataset
from gnnbench.errors import InputError
from gnnbench.examples import Part, Scope, random_stream
from gnnbench.sorting import sorted_unique
from gnnbench.splits.assign import Units, assign

_HIDDEN_IN_NEW_GRAPH = 0.2
_LISTABLE_PAIRS = 4_000_000


@dataclass(frozen=True, eq=False)
class Links:
    dataset: Dataset
    task: LinkTask
    split: Split
    seed: int
    fold: int

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The ascending codes of the linked pairs, and each edge's position among them."""
        codes, pair_of_edge = np.unique(_codes(*self.dataset.edge_index), return_inverse=True)
        return codes, pair_of_edge

    def stream(self, purpose: str) -> np.random.Generator:
        """Only a random split changes with the seed."""
        return random_stream(purpose, self.fold, self.seed if self.split.kind == "random" else 0)

    def some_pairs(self, edges: np.ndarray, share: float, purpose: str) -> np.ndarray:
        """Marks the edges of a random share of the pairs among `edges`."""
        pair = self.pairs[1][edges]
        source, target = self.dataset.edge_index[:, edges]
        candidates = self.stream(purpose).permutation(sorted_unique(pair[source != target]))
        return np.isin(pair, candidates[: max(round(len(candidates) * share), 1)])

    def once_each(self, edges: np.ndarray) -> np.ndarray:
        """`edges` without loops or repeats."""
        source, target = self.dataset.edge_index[:, edges]
        link = self.pairs[1][edges] * 2 + (self.dataset.directed & (source > target))
        first = np.sort(np.unique(link, return_index=True)[1])
        return edges[first[source[first] != target[first]]]


def hide_links(links: Links, time: np.ndarray | None, groups: list[Scope] | None) -> list[Part]:
    """Transductive parts; or with `groups`, the three graphs of an inductive split, each part in its own."""
    if groups:
        (train, training), *held_out = [(g, g.edges) for g in groups if g.edges is not None]
        return [_training(links, train, training), *(_in_new_graph(links, *group) for group in held_out)]
    published = links.dataset.edges.splits if links.split.kind == "fixed" else None
    sides = _sides(links, time, published)
    training = np.flatnonzero(sides == TRAIN)
    scope = Scope(edges=training)
    val, test = (links.once_each(np.flatnonzero(sides == side)) for side in (VAL, TEST))
    negatives = links.dataset.negatives if published is not None else {}
    if negatives:
        val, test = (np.flatnonzero(sides == side) for side in (VAL, TEST))
    else:
        drawn = _non_edges(links, np.arange(links.dataset.nodes.rows), len(val) + len(test))
        cut = max(len(drawn) * len(val) // max(len(val) + len(test), 1), 1)
        negatives = {"val": drawn[:cut], "test": drawn[cut:]}
    return [
        _training(links, scope, training),
        Part(scope, val, negatives["val"]),
        Part(scope, test, negatives["test"]),
    ]


def _sides(links: Links, time: np.ndarray | None, published: np.ndarray | None) -> np.ndarray:
    if published is not None and links.dataset.negatives:
        return published[links.fold]  # A benchmark's own protocol, in which a link may recur in a later year.
    codes, pair = links.pairs
    is_loop = codes >> 32 == codes & 0xFFFFFFFF
    units = Units(~is_loop)
    if time is not None:
        first = np.full(len(codes), np.nan)
        np.fmin.at(first, pair, time)
        units = replace(units, time=first)
    if published is not None:
        latest = np.full((len(codes), len(published)), UNUSED, np.int8)
        np.maximum.at(latest, pair, published.T)
        units = replace(units, published=latest.T)
    side_of_pair = assign(links.split, units, links.seed, links.fold)
    sides = np.where(is_loop, TRAIN, side_of_pair)[pair]
    if units.time is not None and time is not None:
        end = units.time[side_of_pair == TRAIN].max(initial=-np.inf)
        sides[(sides == TRAIN) & ~(time <= end)] = UNUSED  # Later repeats of an early link.
    return sides


def _training(links: Links, scope: Scope, edges: np.ndarray) -> Part:
    if not links.task.disjoint:
        return Part(scope, links.once_each(edges))
    apart = links.some_pairs(edges, links.task.disjoint, "disjoint")
    return Part(replace(scope, edges=edges[~apart]), links.once_each(edges[apart]))


def _in_new_graph(links: Links, scope: Scope, edges: np.ndarray) -> Part:
    assert scope.nodes is not None
    hidden = links.some_pairs(edges, _HIDDEN_IN_NEW_GRAPH, "hidden")
    rows = links.once_each(edges[hidden])
    return Part(replace(scope, edges=edges[~hidden]), rows, _non_edges(links, scope.nodes, len(rows)))


def _non_edges(links: Links, nodes: np.ndarray, wanted: int) -> np.ndarray:
    """Distinct pairs of `nodes` that no edge of any split joins, either way: `wanted`, or all that there are."""
    linked, rng = links.pairs[0], links.stream("non-edges")
    possible = len(nodes) * (len(nodes) - 1) // 2
    if possible <= max(min(_LISTABLE_PAIRS, 100 * wanted), 4 * (len(linked) + wanted)):
        codes = np.setdiff1d(
            _codes(*nodes[np.array(np.triu_indices(len(nodes), 1))]), linked, assume_unique=True
        )
    else:
        codes = np.empty(0, np.int64)
        while len(codes) < wanted:  # At least three draws in four are new non-edges.
            u, v = rng.choice(nodes, (2, 2 * wanted))
            drawn = sorted_unique(np.append(codes, _codes(u, v)[u != v]))
            codes = np.setdiff1d(drawn, linked, assume_unique=True)
    if wanted and len(codes) < 2:
        raise InputError(
            "Nearly every pair of nodes is linked, so there are no non-edges to tell links from."
        )
    codes = rng.permutation(codes)[:wanted]
    return rng.permuted(np.column_stack([codes >> 32, codes & 0xFFFFFFFF]), axis=1).astype(np.int32)


def _codes(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.minimum(u, v).astype(np.int64) << 32 | np.maximum(u, v)
