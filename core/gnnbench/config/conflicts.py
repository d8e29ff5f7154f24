"""Whether dataset, task, split, sampler and model go together, and why not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gnnbench.config.defaults import is_structural, resolve, task_kind
from gnnbench.config.facts import Facts, TaskKind
from gnnbench.config.keys import section_keys
from gnnbench.config.samplers import ClusterSampler, NeighborSampler, RestartWalkSampler
from gnnbench.config.schema import Config
from gnnbench.config.splits import FixedSplit
from gnnbench.config.tasks import RANKING_METRICS, REGRESSION_METRICS, AutoTask
from gnnbench.errors import InputError


@dataclass(frozen=True)
class Problem:
    key: str
    reason: str

    def __str__(self) -> str:
        return f"{self.key}{' ' if self.reason[:1].islower() else ': '}{self.reason}"


class ConfigError(InputError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


def check(config: Config, facts: Facts | None) -> None:
    if problems := conflicts(config, facts):
        raise ConfigError(problems)


def conflicts(config: Config, facts: Facts | None) -> list[Problem]:
    """Without `facts`, only what holds for any data is checked; the trainer asks again once it has them."""
    kind = task_kind(config, facts)
    if kind and (problems := list(_task_keys(config, kind))):
        return problems
    if facts:
        config = resolve(config, facts)
    found = [*_task(config, kind), *_sampler(config, kind), *_features(config, kind), *_model(config)]
    found += _devices(config)
    return [*_data(config, facts), *found] if facts else found


def _is_set(config: Config, name: str) -> bool:
    section, _, field = name.partition(".")
    return field in getattr(config, section).model_fields_set


def _task_keys(config: Config, kind: TaskKind) -> Iterator[Problem]:
    """Keys given to the `auto` task that the task it comes to does not take."""
    if not isinstance(config.task, AutoTask):
        return
    keys = {key.name: key for key in section_keys("task", kind)}
    for field, value in config.as_dict().get("task", {}).items():
        key = keys.get(f"task.{field}")
        if key is None:
            yield Problem(
                f"task.{field}", f"does not apply to the {kind} task that this data is for. Set task.kind."
            )
        elif key.type == "choice" and field != "kind" and value not in key.choices:
            yield Problem(
                key.name, f'cannot be "{value}" in a {kind} task. Choose from: {", ".join(key.choices)}.'
            )


def _data(config: Config, facts: Facts) -> Iterator[Problem]:
    task, split = config.task, config.split
    whole_graphs = task.kind in ("graph", "isomorphism")
    if whole_graphs and facts.graphs < 2:
        yield Problem(
            "task.kind", f'"{task.kind}" needs many graphs, and this dataset is one. Choose node or link.'
        )
    elif task.kind == "link" and facts.graphs > 1:
        yield Problem("task.kind", '"link" needs one graph, and this dataset is many. Choose graph.')
    elif (
        task.kind in ("node", "edge", "graph")
        and task.kind not in facts.labelled
        and not getattr(task, "labels", ())
    ):
        other = 'a column, "pagerank" or "clustering"' if task.kind == "node" else "a column"
        yield Problem(
            "task.kind",
            f"This dataset has no {task.kind} labels. Set task.label to {other}, or choose {facts.task}.",
        )
    if split.kind == "time" and not facts.timed:
        yield Problem(
            "split.kind", '"time" needs a time column, and this dataset has none. Choose fixed or random.'
        )
    if split.kind == "scaffold" and not facts.molecules:
        yield Problem("split.kind", '"scaffold" needs molecules as SMILES. Choose fixed, random or kfold.')
    if isinstance(split, FixedSplit) and split.index != "all" and split.index >= max(facts.splits, 1):
        yield Problem(
            "split.index", f"must be below {max(facts.splits, 1)}, the number of this dataset's splits."
        )
    if config.model.layer == "gine" and not facts.edge_features:
        yield Problem("model.layer", '"gine" reads edge features, and this dataset has none. Choose gin.')


def _task(config: Config, kind: TaskKind | None) -> Iterator[Problem]:
    task, split = config.task, config.split
    whole_graphs = kind in ("graph", "isomorphism")
    if whole_graphs and split.setting == "transductive" and _is_set(config, "split.setting"):
        yield Problem("split.setting", "Whole graphs are held out, so a graph task is always inductive.")
    if split.kind == "scaffold" and kind and not whole_graphs:
        yield Problem(
            "split.kind", f'"scaffold" splits whole molecules, not a {kind} task. Choose fixed or random.'
        )
    if split.kind == "time" and split.setting == "inductive" and kind in ("edge", "link"):
        yield Problem(
            "split.setting", "A time split of edges keeps the nodes. Choose transductive, or a random split."
        )
    if is_structural(config) and kind != "node":
        yield Problem("task.label", "PageRank and clustering label nodes. Choose the node task.")
    binary = kind in ("link", "isomorphism") or getattr(task, "below", None) is not None
    regression = task.loss == "mse" or (is_structural(config) and not binary)
    if binary and task.loss == "mse":
        yield Problem("task.loss", "task.below makes two classes, which take cross_entropy.")
    if task.metric in RANKING_METRICS and kind not in ("link", None):
        yield Problem(
            "task.metric", f'"{task.metric}" ranks links against non-edges, so it needs the link task.'
        )
    elif task.metric in REGRESSION_METRICS and (binary or task.loss == "cross_entropy"):
        yield Problem(
            "task.metric", f'"{task.metric}" scores numbers, not classes. Choose accuracy, f1 or roc_auc.'
        )
    elif task.metric and task.metric not in REGRESSION_METRICS and regression:
        yield Problem("task.metric", f'"{task.metric}" scores classes, not numbers. Choose rmse, mae or r2.')


def _sampler(config: Config, kind: TaskKind | None) -> Iterator[Problem]:
    sampler, model = config.sampler, config.model
    if kind in ("graph", "isomorphism") and sampler.kind not in ("auto", "full"):
        yield Problem(
            "sampler.kind",
            f'"{sampler.kind}" samples inside one graph; graph tasks batch whole ones. Choose auto.',
        )
    elif sampler.kind == "sgc" and model.layer != "mlp" and _is_set(config, "model.layer"):
        yield Problem(
            "sampler.kind",
            f'"sgc" propagates before training, so model.layer must be "mlp", not "{model.layer}".',
        )
    if sampler.kind == "restart-walk" and model.layer == "gine":
        yield Problem(
            "sampler.kind",
            "Walks reach nodes that share no edge, so gine has no edge to read. Choose neighbor.",
        )
    if isinstance(sampler, NeighborSampler | RestartWalkSampler):
        hops = len(sampler.fanout)
        if _is_set(config, "sampler.fanout") and _is_set(config, "model.layers") and hops != model.layers:
            example = [*sampler.fanout, *[sampler.fanout[-1]] * model.layers][: model.layers]
            yield Problem(
                "sampler.fanout",
                f"needs one number for each of the {model.layers} layers, such as {example}.",
            )
    both_given = {"parts", "parts_per_batch"} <= sampler.model_fields_set
    if isinstance(sampler, ClusterSampler) and both_given and sampler.parts_per_batch > sampler.parts:
        yield Problem("sampler.parts_per_batch", f"cannot be more than the {sampler.parts} parts.")


def _features(config: Config, kind: TaskKind | None) -> Iterator[Problem]:
    features = config.features
    for label in getattr(config.task, "labels", ()) if is_structural(config) else ():
        if getattr(features, label.lower()):
            yield Problem(f"features.{label.lower()}", "is the label, so it cannot also be a feature.")
    if features.embedding:
        unseen = config.split.setting == "inductive" or (kind == "node" and config.split.kind == "time")
        if unseen or kind in ("graph", "isomorphism"):
            yield Problem(
                "features.embedding", "Held-out nodes would have no learned vector. Use features.degree."
            )
        elif config.sampler.kind == "sgc":
            yield Problem(
                "features.embedding",
                "is learned, so sgc cannot propagate it beforehand. Use features.degree.",
            )
    if features.edge_dropout and config.sampler.kind == "sgc":
        yield Problem("features.edge_dropout", "needs messages in training, and sgc has none.")


def _devices(config: Config) -> Iterator[Problem]:
    train = config.train
    if train.devices > 1 and config.sampler.kind == "full":
        yield Problem("train.devices", 'share the batches, and "full" has one. Choose neighbor or cluster.')
    if train.devices > 1 and ":" in train.device:
        yield Problem(
            "train.device", 'names one GPU. For several, choose "cuda", and CUDA_VISIBLE_DEVICES says which.'
        )


def _model(config: Config) -> Iterator[Problem]:
    model = config.model
    if model.layer == "gat" and model.hidden % model.heads:
        nearest = max(round(model.hidden / model.heads), 1) * model.heads
        yield Problem(
            "model.hidden",
            f"is the total over {model.heads} heads, so it must be a multiple such as {nearest}.",
        )
    if model.options and not model.layer.startswith("pyg:"):
        yield Problem("model.options", 'are arguments of a PyG layer, such as model.layer = "pyg:ChebConv".')
    if model.freeze and not model.init_from:
        yield Problem("model.freeze", "needs model.init_from: a frozen random encoder learns nothing.")
