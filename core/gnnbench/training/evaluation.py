"""The one evaluator: a model's loss and metrics on the whole of validation or test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gnnbench.config.tasks import RANKING_METRICS
from gnnbench.examples import Part
from gnnbench.runs.events import Scores
from gnnbench.tasks import metrics
from gnnbench.training.assembly import Assembly
from gnnbench.training.predictor import GraphPredictor, NodePredictor


@dataclass(frozen=True, eq=False)
class Predictions:
    """Most epochs read little of this, so the rest stays on the device until it is asked for."""

    loss: float
    raw: Tensor
    to_outputs: Callable[[Tensor], np.ndarray]

    @cached_property
    def outputs(self) -> np.ndarray:
        """Probabilities, or values in the labels' units."""
        return self.to_outputs(self.raw)

    @cached_property
    def scores(self) -> np.ndarray:
        """Before the sigmoid, which rounds confident scores into ties."""
        return self.raw.cpu().numpy()

    @property
    def winners(self) -> np.ndarray:
        return self.scores.argmax(1) if self.raw.is_cpu else self.raw.argmax(1).cpu().numpy()


class Evaluator:
    """A part's examples, followed by its frozen negatives."""

    def __init__(self, assembly: Assembly, part: Part) -> None:
        experiment, negatives = assembly.experiment, part.negatives.reshape(-1, 2)
        self._assembly, self._part, self._kind = assembly, part, experiment.target.kind
        self.seeds, self.labels = experiment.examples.seeds[part.rows], experiment.labels[part.rows]
        if len(negatives):
            self.seeds = np.concatenate([self.seeds, negatives])
            self.labels = np.concatenate([self.labels, np.zeros((len(negatives), 1))])
        self._objective = assembly.fitted.objective
        self._targets = self._objective.targets(self.labels).to(assembly.device)
        self._predictor = self.predictor(np.arange(len(self.seeds)))

    def predictor(self, chosen: np.ndarray) -> NodePredictor | GraphPredictor:
        """For some of `seeds`."""
        assembly, seeds = self._assembly, self.seeds[chosen]
        scene = assembly.scene(self._part.scope)
        if assembly.whole_graphs:
            return GraphPredictor(assembly.network, scene, seeds, assembly.layers)
        labelled = self._part.rows[chosen[chosen < len(self._part.rows)]]
        return NodePredictor(assembly.network, scene, seeds, assembly.pair_features(labelled))

    def predict(self) -> Predictions:
        scores = self._predictor.scores().float()
        return Predictions(
            self._objective.loss(scores, self._targets).item(), scores, self._objective.outputs
        )

    def finish(self) -> Predictions:
        """The last `predict`, which lets go of what was staged for the next."""
        predictions = self.predict()
        del self._predictor
        return predictions

    def threshold(self, predictions: Predictions) -> float:
        """Of two classes, the probability with the best F1; but accuracy as the run's metric means 0.5."""
        if self._kind != "binary" or self._assembly.experiment.metric == "accuracy":
            return 0.5
        return metrics.best_threshold(predictions.outputs, self.labels)

    def score(self, name: str, predictions: Predictions) -> float | None:
        """At this part's own best threshold. It computes no probability that it does not need."""
        if name in RANKING_METRICS:
            found, others = np.split(predictions.scores[:, 0], [len(self._part.rows)])
            k = getattr(self._assembly.config.task, "hits_k", 0)
            return metrics.ranking(name, found, others.reshape(self._part.negatives.shape[:-1]), k)
        if name in metrics.BY_RANK and self._kind != "multiclass":
            return metrics.scores([name], self._kind, predictions.scores, self.labels)[name]
        if name == "accuracy" and self._kind == "multiclass":
            return metrics.accuracy(predictions.winners, self.labels)
        return metrics.scores(
            [name], self._kind, predictions.outputs, self.labels, self.threshold(predictions)
        )[name]

    def all_scores(self, predictions: Predictions, threshold: float) -> Scores:
        names = metrics.metric_names(self._kind)
        found = metrics.scores(
            names, self._kind, predictions.outputs, self.labels, threshold, predictions.scores
        )
        ranked = RANKING_METRICS if self._assembly.config.task.kind == "link" else ()
        return found | {name: self.score(name, predictions) for name in ranked}

    def baselines(self) -> dict[str, Scores]:
        """For links, what counting common neighbors in the same message edges scores."""
        if self._assembly.config.task.kind != "link":
            return {}
        from gnnbench.graph import Graph
        from gnnbench.structure import common_neighbors

        dataset = self._assembly.experiment.dataset
        graph = Graph.from_edges(dataset.edge_index[:, self._part.scope.edges], dataset.nodes.rows)
        counts = Predictions(0, torch.from_numpy(common_neighbors(graph, self.seeds)[:, None]), Tensor.numpy)
        names = (*metrics.BY_RANK, *RANKING_METRICS)
        return {"common_neighbors": {name: self.score(name, counts) for name in names}}

    def undefined_columns(self) -> int:
        """How many of several label columns hold one class or none here, and so have no ROC-AUC."""
        if self._kind != "multilabel":
            return 0
        return int(np.sum(~((self.labels == 0).any(0) & (self.labels == 1).any(0))))
