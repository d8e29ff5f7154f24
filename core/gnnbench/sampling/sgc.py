"""SGC (Wu et al., 2019) and SIGN (Frasca et al., 2020): propagate once, then train with no graph."""

from pathlib import Path

import numpy as np

from gnnbench.cache import cached_folder, digest, map_array, new_array
from gnnbench.config.samplers import SgcSampler
from gnnbench.dataset import Matrix
from gnnbench.graph import Graph
from gnnbench.progress import Progress

_CHUNK_BYTES = 256 * 2**20


def propagate(graph: Graph, x: Matrix, settings: SgcSampler, key: str, progress: Progress) -> np.ndarray:
    """Ã^K X, or [X, ÃX, …, Ã^K X], with Ã = D̃^-½ (A + I) D̃^-½. A few columns at a time, straight to disk."""
    nodes, width = x.shape
    kept = range(settings.hops + 1) if settings.keep_hops else [settings.hops]

    def build(folder: Path) -> None:
        from gnnbench.structure import adjacency

        messages, scale = adjacency(graph), ((graph.degree + 1) ** -0.5)[:, None]
        smooth = new_array(folder / "x.npy", np.float32, (nodes, len(kept), width))
        columns = max(_CHUNK_BYTES // (4 * nodes), 16)
        for first in range(0, width, columns):
            progress("Propagating features", first, width)
            h = x[:, first : first + columns]
            h = np.ascontiguousarray(h if isinstance(h, np.ndarray) else h.toarray(), np.float32)
            for hop in range(settings.hops + 1):
                if hop:
                    h = h * scale
                    h += messages @ h
                    h *= scale
                if hop in kept:
                    smooth[:, kept.index(hop), first : first + columns] = h

    folder = cached_folder("propagated", digest(key, list(kept)), build)
    return map_array(folder / "x.npy").reshape(nodes, -1)
