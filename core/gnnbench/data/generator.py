"""A seeded graph of communities, of any size.

Each node has a hidden rank, and lies in community `rank % communities`. An edge's ends are drawn at rank
⌊n·u²⌋, which gives degrees a power-law tail of exponent 3. With probability `homophily` the second end then
moves to the nearest rank of the first one's community. Ids are a shuffle of the ranks.
"""

import numpy as np
import psutil

from gnnbench.config.catalogue import GENERATED, generated_edges
from gnnbench.config.data import Generator
from gnnbench.data.direction import pack_pairs, unpack_pairs
from gnnbench.data.validate import require_size
from gnnbench.dataset import Column, Dataset, Table
from gnnbench.errors import InputError
from gnnbench.progress import Progress
from gnnbench.sorting import sorted_unique

_CHUNK = 1 << 20
_STRAYS = 0.08
"""Share of the nodes whose class is drawn apart from their community's, so that no model is perfect."""
_ROUNDS = 12
"""Draws that follow the model. Edges still missing then, because communities are full, join any two nodes."""


def generate(generator: Generator, progress: Progress) -> Dataset:
    nodes, classes, edges = generator.nodes, generator.classes, generated_edges(generator)
    _require_room(generator, edges)
    structure, labels, noise = np.random.default_rng(generator.seed).spawn(3)
    size = max(300, 20 * generator.degree)
    communities = min(nodes, classes * max(1, round(nodes / size / classes)))
    ids = structure.permutation(nodes).astype(np.int32)

    edge_index = unpack_pairs(_draw_edges(generator, ids, communities, structure, progress))
    # Read as directed, each edge points either way with equal chance.
    edge_index = np.where(structure.integers(2, size=edges, dtype=bool), edge_index, edge_index[::-1])

    y = np.empty(nodes, np.int32)
    y[ids] = np.arange(nodes) % communities % classes
    strays = labels.random(nodes) < _STRAYS
    y[strays] = labels.integers(classes, size=np.count_nonzero(strays))
    label = Column("label", y, tuple(map(str, range(classes))))
    x = _draw_features(y, generator, noise, progress) if generator.features else None
    return Dataset(GENERATED, edge_index, False, Table(nodes, x, {"y": label}), Table(edges), 2 * edges)


def _require_room(generator: Generator, edges: int) -> None:
    require_size(generator.nodes, edges)
    needed = 28 * edges + generator.nodes * (4 * generator.features + 24)
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"Generating this graph takes {needed / 1e9:,.0f} GB, and the machine has {total / 1e9:,.0f} GB. "
            "Lower nodes, degree or features in data.generator."
        )


def _draw_edges(
    generator: Generator, ids: np.ndarray, communities: int, random: np.random.Generator, progress: Progress
) -> np.ndarray:
    """The exact number of distinct pairs with no loop, packed and sorted."""
    nodes, wanted = generator.nodes, generated_edges(generator)
    keys = np.empty(0, np.int64)
    rounds = 0
    while missing := wanted - len(keys):
        free = 1 - len(keys) / (nodes * (nodes - 1) / 2)
        count = int(missing / free * (1.5 if rounds else 1)) + 16
        drawn = np.empty(count, np.int64)
        for start in range(0, count, _CHUNK):
            progress("Generating edges", len(keys) + missing * start // count, wanted)
            u = random.random((2, min(_CHUNK, count - start)))
            first, second = (nodes * (u * u if rounds < _ROUNDS else u)).astype(np.int32)
            if rounds < _ROUNDS:
                moved = second - second % communities + first % communities
                moved[moved >= nodes] -= communities
                second = np.where(random.random(len(first)) < generator.homophily, moved, second)
            first, second = ids[first], ids[second]
            pairs = pack_pairs(np.minimum(first, second), np.maximum(first, second))
            drawn[start : start + _CHUNK] = np.where(first == second, -1, pairs)
        drawn = sorted_unique(drawn)
        drawn = drawn[np.searchsorted(drawn, 0) :]
        if len(keys):
            drawn = drawn[keys.take(np.searchsorted(keys, drawn), mode="clip") != drawn]
        if len(drawn) > missing:
            drawn = np.delete(drawn, random.choice(len(drawn), len(drawn) - missing, replace=False))
        keys = np.concatenate([keys, drawn])
        keys.sort(kind="stable")  # Merges the two sorted runs.
        rounds += 1
    return keys


def _draw_features(
    y: np.ndarray, generator: Generator, random: np.random.Generator, progress: Progress
) -> np.ndarray:
    """Unit noise around class centres so near each other that features alone get about half right."""
    centres = random.standard_normal((generator.classes, generator.features), np.float32)
    centres -= centres.mean(0)
    centres *= 0.7 * np.sqrt(2 * np.log(generator.classes)) / np.linalg.norm(centres, axis=1, keepdims=True)
    x = np.empty((len(y), generator.features), np.float32)
    step = _CHUNK // generator.features
    for start in range(0, len(y), step):
        progress("Generating features", start, len(y))
        rows = x[start : start + step]
        random.standard_normal(out=rows, dtype=np.float32)
        rows += centres[y[start : start + step]]
    return x
