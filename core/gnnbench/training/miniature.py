"""Stand-ins for an assembly: under another config, or with every count divided by some factor.

A shrunken graph merges each run of `by` nodes into one and keeps every `by`-th message. Its numbers mean
nothing, but it has the proportions of the real one, so the real code costs 1 / `by` as much on it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gnnbench.config.schema import Config
from gnnbench.examples import Part, Scope
from gnnbench.features.view import View
from gnnbench.graph import Batch, Block, Graph
from gnnbench.sampling.graphs import batch_graphs
from gnnbench.sampling.sampler import Sampler
from gnnbench.training.assembly import Assembly, Scene


def scene_settings(config: Config) -> object:
    """Equal for two configs of one dataset and split that have the same scenes."""
    sgc = config.sampler if config.sampler.kind == "sgc" else None
    return config.features.model_dump(exclude={"edge_dropout"}), config.model.layer, sgc


class Variant(Assembly):
    """Another sampler or model on the split of `base`, and on its scenes where they serve."""

    def __init__(self, base: Assembly, config: Config) -> None:
        experiment = replace(base.experiment, config=config)
        super().__init__(experiment, base.seed, base.fold, base.device, base.progress)
        self.parts = base.parts
        self._lender = base if scene_settings(config) == scene_settings(base.config) else None
        if self._lender:
            self.fitted = base.fitted

    def scene(self, scope: Scope) -> Scene:
        return self._lender.scene(scope) if self._lender else super().scene(scope)


class Miniature(Variant):
    """`base` and its own network, shrunken. Its sampler repeats `batches`."""

    def __init__(self, base: Assembly, by: int, batches: Sequence[Batch] = ()) -> None:
        super().__init__(base, base.config)
        self._base, self._by, self._batches = base, by, batches
        self._shrunken: dict[Scene, Scene] = {}
        self.network = base.network
        self.sums = base.sums if batches else None

    def scene(self, scope: Scope) -> Scene:
        real = self._base.scene(scope)
        if self._by == 1 or self.whole_graphs:
            return real
        if real not in self._shrunken:
            self._shrunken[real] = Scene(_shrink_view(real.view, self._by), self.device)
        return self._shrunken[real]

    @cached_property
    def training_scene(self) -> Scene:
        """A batch that names its nodes reads them from the real features, wherever those lie."""
        named = all(batch.nodes is not None for batch in self._batches)
        return self._base.training_scene if named else self.scene(self.parts[0].scope)

    @cached_property
    def sampler(self) -> Sampler:
        return _Repeating(self._base.sampler, [self._shrink(batch) for batch in self._batches])

    def shrink_part(self, part: Part) -> Part:
        return replace(part, rows=part.rows[:: self._by], negatives=part.negatives[:: self._by])

    def _shrink(self, batch: Batch) -> Batch:
        by, job, items = self._by, self._base.job, batch.items[:: self._by]
        if by == 1:
            return batch
        if self.whole_graphs:
            view = self._base.training_scene.view
            return batch_graphs(view.graph, view.graph_ptr, job.seeds[items], items, job.layers)
        blocks = {block: _shrink_block(block, by) for block in dict.fromkeys(batch.blocks)}
        return Batch(
            None if batch.nodes is None else batch.nodes[::by] // by,
            tuple(blocks[block] for block in batch.blocks),
            batch.seeds[::by] // by,
            items,
            loss_weight=None if batch.loss_weight is None else batch.loss_weight[::by].copy(),
        )


class _Repeating(Sampler):
    def __init__(self, real: Sampler, batches: list[Batch]) -> None:
        super().__init__(real.job)
        self.steps, self.fixed, self._batches = real.steps, real.fixed, batches
        self.rows_alone = real.rows_alone

    def sample(self, epoch: int, step: int) -> Batch:
        return self._batches[step % len(self._batches)]


def _shrink_block(block: Block, by: int) -> Block:
    messages = slice(0, block.indptr[-1], by)
    return Block(
        -(-np.append(block.indptr[:-1:by], block.indptr[-1]) // by),
        block.indices[messages] // by,
        block.degree[::by].copy(),
        None if block.weight is None else block.weight[messages].copy(),
        None if block.edge_ids is None else block.edge_ids[messages] // by,
        block.symmetric,
    )


def _shrink_view(view: View, by: int) -> View:
    block = _shrink_block(view.graph.block, by)
    position = np.arange(view.graph.num_nodes, dtype=np.int32) if view.position is None else view.position
    return replace(
        view,
        graph=Graph(block.indptr, block.indices, block.weight, block.edge_ids, block.symmetric),
        x=view.x[: block.num_dst],
        edge_x=None if view.edge_x is None else view.edge_x[: len(view.edge_x) // by + 1],
        position=position // by,
    )
