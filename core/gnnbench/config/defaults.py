"""Defaults that suit the data and the task, for the keys that the user left unset."""

from typing import Any, get_args

from gnnbench.config.facts import Facts, TaskKind
from gnnbench.config.schema import Config
from gnnbench.config.tasks import STRUCTURAL_LABELS, AutoTask, PairHead

NODE_FEATURES = ("constant", "degree", "pagerank", "clustering", "random_walk", "embedding")
_LARGE = 100_000
_PART_NODES = 300
_Defaults = dict[str, dict[str, Any]]


def task_kind(config: Config, facts: Facts | None) -> TaskKind | None:
    """What `task.kind` comes to, or None when only the data can tell."""
    task = config.task
    if not isinstance(task, AutoTask):
        return task.kind
    if is_structural(config):
        return "node"
    if facts and facts.task == "node" and task.head in get_args(PairHead) and not task.labels:
        return "link"
    return facts.task if facts else None


def is_structural(config: Config) -> bool:
    """Whether the labels are computed from the graph."""
    labels = getattr(config.task, "labels", ())
    return bool(labels) and all(label.lower() in STRUCTURAL_LABELS for label in labels)


def resolve(config: Config, facts: Facts) -> Config:
    """The config with a concrete task and every default chosen. It must be free of conflicts."""
    kind = task_kind(config, facts)
    settings = config.as_dict()
    settings["task"] = settings.get("task", {}) | {"kind": kind}
    suited = _for_task(config, kind, facts)
    suited["features"] = _features(config, kind, facts)
    suited["sampler"] = {"kind": config.sampler.kind} | _sampler(config, kind, facts, suited)
    suited.setdefault("split", {})["kind"] = config.split.kind
    if config.split.kind == "kfold":
        suited["split"].pop("ratios", None)
    return Config.model_validate(
        {name: suited.get(name, {}) | settings.get(name, {}) for name in Config.model_fields}
    )


def _for_task(config: Config, kind: TaskKind | None, facts: Facts) -> _Defaults:
    large = facts.nodes > _LARGE
    match kind:
        case "graph" | "isomorphism":
            pooled = config.task.head == "diffpool"
            return {
                "task": {"head": "sum" if kind == "isomorphism" else "mean"},
                "split": {"setting": "inductive", "ratios": (0.8, 0.1, 0.1)},
                "model": {
                    "layer": "sage" if pooled else "gine" if facts.edge_features else "gin",
                    "layers": 3 if pooled else 4,
                    "norm": "batch",
                    "dropout": 0,
                    "post_layers": 2,
                },
                "train": {"lr": 0.002, "epochs": 100, "patience": 30, "clip": 2 if pooled else 0},
            }
        case "link":
            inductive = config.split.setting == "inductive"
            return {
                "split": {"ratios": (0.6, 0.2, 0.2) if inductive else (0.85, 0.05, 0.1)},
                "model": {"hidden": 128, "dropout": 0, "post_layers": 2 * (config.task.head == "concat")},
                "train": {"patience": 20 if large else 50},
            }
        case "edge":
            return {
                "model": {
                    "layer": "sage",
                    "dropout": 0.2,
                    "post_layers": 2 * (config.task.head in (None, "concat")),
                },
                "train": {"patience": 20 if large else 50},
            }
    if is_structural(config):
        return {"model": {"layer": "gin", "layers": 3, "dropout": 0}}  # Sums count what means cannot.
    # Weight decay holds a small graph's many features in check, and only slows a model with few.
    wide = facts.features >= 256 and not large
    steps = {"lr": 0.005} if wide else {}  # A step moves a unit by its sum over all the features.
    return {
        "model": {"layer": "sage", "hidden": 128 if large else 64, "dropout": 0.5 if wide else 0.2},
        "train": {"weight_decay": 5e-4 if wide else 0, "patience": 20 if large else 50} | steps,
    }


def _features(config: Config, kind: TaskKind | None, facts: Facts) -> dict[str, Any]:
    """A graph with no features gets its degrees, and a vector for each node where all splits share them."""
    if any(getattr(config.features, name) for name in NODE_FEATURES):
        return {}
    if "clustering" in (label.lower() for label in getattr(config.task, "labels", ())):
        return {"degree": True, "random_walk": 3}  # Messages alone cannot see a triangle.
    if facts.features and not is_structural(config):
        return {}
    own_nodes = (
        kind in ("node", "edge", "link")
        and facts.graphs == 1
        and config.split.setting == "transductive"
        and config.sampler.kind != "sgc"
        and not (kind == "node" and config.split.kind == "time")
        and not (is_structural(config) or config.model.init_from)
    )
    declined = not config.features.degree and "degree" in config.features.model_fields_set
    return {"constant": declined, "degree": True, "embedding": 64 if own_nodes else 0}


def _sampler(config: Config, kind: TaskKind | None, facts: Facts, suited: _Defaults) -> dict[str, Any]:
    """The sampler's defaults. It also sets those of the model that follow from it."""
    sampler, model = config.sampler, suited["model"]
    layers = config.model.layers if "layers" in config.model.model_fields_set else model.get("layers", 2)
    batch = {"batch_size": 1024 if kind == "node" else 8192}
    match sampler.kind:
        case "auto":
            return {"batch_size": 64} if kind in ("graph", "isomorphism") else batch
        case "neighbor" | "restart-walk":
            if "fanout" in sampler.model_fields_set:
                model["layers"] = len(sampler.fanout)
            return batch | {"fanout": (15, 10, *[5] * layers)[:layers]}
        case "naive":
            # A batch must hold both ends of a pair, which a small share of the nodes seldom does.
            return {"batch_size": 1024 if kind == "node" else max(1024, facts.nodes // 4)}
        case "cluster":
            parts = sampler.parts
            if "parts" not in sampler.model_fields_set:
                parts = max(min(max(facts.nodes // _PART_NODES, 8), 4000), sampler.parts_per_batch)
            return {"parts": parts, "parts_per_batch": min(max(parts // 5, 1), 20)}
        case "saint":
            return {"batch_size": min(max(facts.nodes // 10, 16), 10_000)}
        case "sgc":
            model |= {"layer": "mlp", "layers": 2}
            return batch
        case "khop":
            return batch
    return {}
