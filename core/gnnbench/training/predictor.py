"""Exact scores for any seeds of a scene, whatever sampler trained the model."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.edges import joined
from gnnbench.models.inference import Inference
from gnnbench.models.network import Network, Staged, evaluating
from gnnbench.sampling.graphs import batch_graphs
from gnnbench.training.assembly import Scene

_SEEDS_AT_ONCE = 2**17
_NODES_AT_ONCE = 2**14
_KEPT_BATCHES = 32


class NodePredictor:
    """For nodes and pairs of nodes, given in the dataset's numbers."""

    def __init__(
        self, network: Network, scene: Scene, seeds: np.ndarray, pair_x: Tensor | None = None
    ) -> None:
        self._network, self._scene = network, scene
        self._nodes, rows = np.unique(scene.view.local(seeds), return_inverse=True)
        self._rows = rows.reshape(seeds.shape).astype(np.int32)
        self._pair_x = None if pair_x is None else pair_x.to(scene.device)
        self._infer = Inference(network, scene.view.graph, scene.inputs, self._nodes)

    def scores(self) -> Tensor:
        h, pair_x = self._infer(), self._pair_x
        chunks = [slice(start, start + _SEEDS_AT_ONCE) for start in range(0, len(self._rows), _SEEDS_AT_ONCE)]
        return joined(
            [self._network.score(h, self._rows[c], None if pair_x is None else pair_x[c]) for c in chunks]
        )

    def embeddings(self) -> Tensor:
        """[seeds, 1 or 2, width]: what the head reads."""
        scene = self._scene
        h = Inference(self._network, scene.view.graph, scene.inputs, self._nodes, embeddings=True)()
        return h[torch.from_numpy(self._rows).to(h.device)]


class GraphPredictor:
    """For graphs and pairs of graphs."""

    def __init__(self, network: Network, scene: Scene, seeds: np.ndarray, layers: int) -> None:
        self._network, self._scene, self._layers = network, scene, layers
        nodes_so_far = np.cumsum(np.diff(scene.view.graph_ptr)[seeds].sum(1))
        self._batches = np.split(seeds, np.flatnonzero(np.diff(nodes_so_far // _NODES_AT_ONCE)) + 1)
        self._kept = list(self._stage()) if len(self._batches) <= _KEPT_BATCHES else None

    def scores(self) -> Tensor:
        with evaluating(self._network):
            return torch.cat([self._network(staged).scores for staged in self._kept or self._stage()])

    def embeddings(self) -> Tensor:
        with evaluating(self._network):
            return torch.cat([self._network(s).embeddings[s.seeds] for s in self._kept or self._stage()])

    def _stage(self) -> Iterator[Staged]:
        view = self._scene.view
        for seeds in self._batches:
            batch = batch_graphs(view.graph, view.graph_ptr, seeds, np.arange(len(seeds)), self._layers)
            yield self._network.stage(batch, self._scene.inputs, training=False)
