"""One repeat's stages, joined in the order that keeps held-out data out: split, views, sampler, model."""

import mmap
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gnnbench.cache import digest, mapping_of
from gnnbench.config.samplers import SgcSampler
from gnnbench.config.tasks import LinkTask
from gnnbench.examples import PARTS, Part, Scope, random_stream
from gnnbench.features.matrices import dense, halved
from gnnbench.features.view import Encoders, View, build_view, fit_encoders
from gnnbench.graph import Graph
from gnnbench.models.inputs import Inputs
from gnnbench.models.network import Network, Shape
from gnnbench.models.pyg import is_local
from gnnbench.progress import Progress, silent
from gnnbench.runs.events import PartSize
from gnnbench.runs.limits import ram
from gnnbench.sampling.build import build_sampler
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.sampler import Job, Sampler
from gnnbench.sampling.sgc import propagate
from gnnbench.sorting import sorted_unique
from gnnbench.splits.parts import split_examples
from gnnbench.tasks.objective import Objective
from gnnbench.training.experiment import Experiment

# Numbers in a second matrix as large as the features, which is kept for speed alone.
_MOST_SUMS = 2**26


@dataclass(frozen=True)
class Fitted:
    """All that is learned from the training split beside the weights. A run stores it to predict later."""

    encoders: Encoders
    objective: Objective


@dataclass(frozen=True, eq=False)
class Scene:
    """A view, with its features where the device can read them."""

    view: View
    device: torch.device

    @cached_property
    def inputs(self) -> Inputs:
        if (file := mapping_of(self.view.x)) and len(file) > ram().free:
            file.madvise(mmap.MADV_RANDOM)  # Reading around each row would only push other rows out.
        return Inputs(self.view.x, self.view.edge_x, self.device)


class Assembly:
    """Each stage is built when it is first asked for."""

    def __init__(
        self, experiment: Experiment, seed: int, fold: int, device: torch.device, progress: Progress = silent
    ) -> None:
        self.experiment, self.config = experiment, experiment.config
        self.seed, self.fold, self.device, self.progress = seed, fold, device, progress
        self._scenes: dict[str, Scene] = {}

    def successor(self, seed: int, fold: int) -> Assembly:
        """The next repeat, which keeps the scenes of this one if it splits the same way."""
        following = Assembly(self.experiment, seed, fold, self.device, self.progress)
        keys = {following._scene_key(part.scope) for part in following.parts}
        following._scenes = {key: scene for key, scene in self._scenes.items() if key in keys}
        return following

    @cached_property
    def parts(self) -> list[Part]:
        """Training, validation and test."""
        self.progress("Splitting")
        return split_examples(
            self.config, self.experiment.dataset, self.experiment.examples, self.seed, self.fold
        )

    @cached_property
    def fitted(self) -> Fitted:
        experiment, train = self.experiment, self.parts[0]
        weighted = getattr(self.config.task, "class_weights", False)
        return Fitted(
            fit_encoders(self.config, experiment.dataset, experiment.examples, train),
            Objective.fit(experiment.target, experiment.labels[train.rows], weighted),
        )

    def scene(self, scope: Scope) -> Scene:
        key = self._scene_key(scope)
        if key not in self._scenes:
            self.progress("Building the message graph and the features")
            view = build_view(self.config, self.experiment.dataset, scope, self.fitted.encoders)
            if isinstance(sampler := self.config.sampler, SgcSampler):
                view = replace(view, x=propagate(view.graph, view.x, sampler, view.key, self.progress))
            if self.config.features.half:
                view = replace(view, x=halved(view.x, digest(view.key, sampler.kind == "sgc" and sampler)))
            self._scenes[key] = Scene(view, self.device)
        return self._scenes[key]

    @cached_property
    def training_scene(self) -> Scene:
        return self.scene(self.parts[0].scope)

    @property
    def layers(self) -> int:
        """Rounds of messages."""
        return 0 if self.config.model.layer == "mlp" else self.config.model.layers

    @property
    def whole_graphs(self) -> bool:
        return self.experiment.examples.level == "graph"

    @cached_property
    def job(self) -> Job:
        config, train, view = self.config, self.parts[0], self.training_scene.view
        seeds = self.experiment.examples.seeds[train.rows]
        whole_layers = 0
        if config.model.layer.startswith("pyg:") and not is_local(config.model.layer):
            whole_layers = self.layers  # Such a layer reads further than one hop.
        elif config.model.norm == "batch" and self.layers:
            # A folded last layer has no norm after it, though GIN has one inside.
            folds = config.task.kind == "node" and not config.model.post_layers
            whole_layers = self.layers - (folds and config.model.layer not in ("gin", "gine"))
        job = Job(
            view.graph,
            seeds if self.whole_graphs else view.local(seeds),
            self.layers,
            self.seed,
            whole_layers,
        )
        if not isinstance(config.task, LinkTask):
            return job
        assert train.scope.edges is not None
        edges = sorted_unique(np.concatenate([train.scope.edges, train.rows]))
        known = view.local(self.experiment.dataset.edge_index[:, edges])
        linked = Graph.from_edges(known, view.graph.num_nodes, both_ways=True)
        return replace(job, negatives=config.task.negatives, linked=linked)

    @cached_property
    def sampler(self) -> Sampler:
        graph_ptr = self.training_scene.view.graph_ptr if self.whole_graphs else None
        return build_sampler(self.config, self.job, graph_ptr, self.progress)

    @cached_property
    def shape(self) -> Shape:
        experiment, view = self.experiment, self.training_scene.view
        pair_x = self.pair_features(self.parts[0].rows[:1])
        return Shape(
            features=view.x.shape[1],
            outputs=experiment.target.outputs,
            edge_features=0 if view.edge_x is None else view.edge_x.shape[1],
            pair_features=0 if pair_x is None else pair_x.shape[1],
            symmetric=not experiment.dataset.directed,
            nodes=view.graph.num_nodes,
        )

    @cached_property
    def network(self) -> Network:
        torch.manual_seed(int(random_stream("weights", self.seed, self.fold).integers(2**32)))
        return Network(self.config, self.shape).to(self.device)

    @cached_property
    def sums(self) -> Tensor | None:
        """Each node's first aggregation, if batches of whole neighborhoods would compute it again and again."""
        inputs, graph = self.training_scene.inputs, self.job.graph
        if type(self.sampler) is not KHop or not self.layers or graph.num_nodes * inputs.width > _MOST_SUMS:
            return None
        layer, x = self.network.encoder.summing(inputs, training=True), inputs.gatherable
        if layer is None or x is None:
            return None
        # Not in the steps' own memory, where it would keep a segment from ever being given back.
        return layer.matrix(graph.block).times(x, into=torch.zeros(x.shape))

    @property
    def sums_bytes(self) -> int:
        return 0 if self.sums is None else self.sums.nbytes

    def pair_features(self, rows: np.ndarray) -> Tensor | None:
        """The features of labelled edges, for the head. A hidden link's would give it away."""
        if self.config.task.kind != "edge":
            return None
        encoded = dense(self.fitted.encoders.edges.encode(self.experiment.dataset.edges, rows))
        return torch.from_numpy(encoded) if encoded.shape[1] else None

    def part_sizes(self) -> dict[str, PartSize]:
        dataset, sizes = self.experiment.dataset, {}
        for name, part in zip(PARTS, self.parts, strict=True):
            nodes = dataset.nodes.rows if part.scope.nodes is None else len(part.scope.nodes)
            edges = dataset.edges.rows if part.scope.edges is None else len(part.scope.edges)
            if self.whole_graphs:
                inside = np.isin(dataset.graph_of_node, self.experiment.examples.seeds[part.rows])
                nodes, edges = int(inside.sum()), int(inside[dataset.edge_index[0]].sum())
            # Counted as the dataset's edges are: PyG lists an undirected edge both ways.
            edges = edges * dataset.listed_edges // max(dataset.edges.rows, 1)
            sizes[name] = PartSize(examples=len(part.rows), nodes=nodes, message_edges=edges)
        return sizes

    def _scene_key(self, scope: Scope) -> str:
        return digest(scope.nodes, scope.edges, repr(self.fitted.encoders))
