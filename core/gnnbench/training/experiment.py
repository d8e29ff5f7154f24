"""What all the repeats of a run share: the data, the labels and the config with every default chosen."""

from dataclasses import dataclass

import numpy as np

from gnnbench.config.conflicts import check
from gnnbench.config.defaults import resolve
from gnnbench.config.schema import Config
from gnnbench.config.tasks import Metric
from gnnbench.data.load import load_dataset
from gnnbench.dataset import Dataset
from gnnbench.examples import Examples
from gnnbench.progress import Progress, silent
from gnnbench.runs.events import DataSize
from gnnbench.splits.assign import folds
from gnnbench.tasks.build import choose_metric, facts_for, supervise
from gnnbench.tasks.labels import Target
from gnnbench.training.transfer import inherit_architecture


@dataclass(frozen=True, eq=False)
class Experiment:
    config: Config
    """Resolved, except that the sampler may still be `auto`."""
    source: Dataset
    dataset: Dataset
    """`source` as the task learns on it."""
    examples: Examples
    target: Target
    labels: np.ndarray
    metric: Metric

    @property
    def repeats(self) -> list[tuple[int, int]]:
        """The (seed, fold) of each model to train."""
        splits = self.dataset.table(self.examples.level).splits
        cuts_nodes = self.examples.level == "edge" and self.config.split.setting == "inductive"
        published = 0 if splits is None or cuts_nodes else len(splits)
        return [
            (seed, fold) for seed in self.config.train.seeds for fold in folds(self.config.split, published)
        ]

    @property
    def size(self) -> DataSize:
        facts = self.source.facts
        return DataSize(nodes=facts.nodes, edges=facts.edges, graphs=facts.graphs, features=facts.features)


def load_source(config: Config, progress: Progress = silent) -> Dataset:
    return load_dataset(config.data, progress, getattr(config.task, "labels", ()))


def prepare(asked: Config, source: Dataset, progress: Progress = silent) -> Experiment:
    """Check a config against its data, and choose its defaults."""
    asked = inherit_architecture(asked)
    facts = facts_for(asked, source)
    check(asked, facts)
    config = resolve(asked, facts)
    if config.task.kind == "link" and source.hits_k and "hits_k" not in config.task.model_fields_set:
        config = config.model_copy(update={"task": config.task.model_copy(update={"hits_k": source.hits_k})})
    return label(config, source, progress)


def label(config: Config, source: Dataset, progress: Progress = silent) -> Experiment:
    """The experiment of a config that is resolved already."""
    progress("Reading the labels")
    supervised = supervise(config, source)
    metric = choose_metric(config, supervised)
    return Experiment(
        config, source, supervised.dataset, supervised.examples, supervised.target, supervised.labels, metric
    )
