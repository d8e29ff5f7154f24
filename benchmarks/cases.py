"""What is timed. Each case is a preset, which both sides train."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Settings = dict[str, dict[str, Any]]
Measure = Literal["epoch", "evaluation", "sampling", "command", "score", "prediction", "first loss"]


@dataclass(frozen=True)
class Case:
    name: str
    summary: str
    settings: Settings
    epochs: int = 3
    """The median epoch counts, so the first one, which warms up, does not."""
    target: float = 2
    measure: Measure = "epoch"
    peer: bool = True
    device: str = "cpu"
    goal: float = 0
    """The validation accuracy whose time is the `score` measure. Its epoch varies, so seeds give a median."""

    @property
    def preset(self) -> Settings:
        every = 1 if self.measure in ("evaluation", "command", "score") else self.epochs
        fixed = {
            "epochs": self.epochs,
            "patience": 0,
            "eval_every": every,
            "device": self.device,
            "seeds": [0, 1, 2, 3, 4] if self.measure == "score" else [0],
        }
        return self.settings | {"train": self.settings.get("train", {}) | fixed}


def _generated(nodes: int, degree: float, features: int, classes: int, train: float = 0.6) -> Settings:
    generator = {"nodes": nodes, "degree": degree, "features": features, "classes": classes}
    return {
        "data": {"name": "communities", "generator": generator},
        "split": {"kind": "random", "ratios": [train, (1 - train) / 2, (1 - train) / 2]},
    }


def _model(layer: str, layers: int, hidden: int, dropout: float = 0.5, **more: Any) -> Settings:
    return {"model": {"layer": layer, "layers": layers, "hidden": hidden, "dropout": dropout, **more}}


def _sampler(kind: str, **more: Any) -> Settings:
    return {"sampler": {"kind": kind, **more}}


def _named(name: str) -> Settings:
    return {"data": {"name": name}}


def _graphs(name: str, batch_size: int = 128, **task: Any) -> Settings:
    split = {"kind": "random", "ratios": [0.8, 0.1, 0.1]}
    return _named(name) | _sampler("auto", batch_size=batch_size) | {"task": task, "split": split}


def _edges(head: str, post_layers: int = 0) -> Settings:
    file = "edges-2.npz" if head == "dot" else "edges-4.npz"
    task = {"data": {"path": file}, "task": {"kind": "edge", "head": head}}
    return task | _FULL | _model("sage", 2, 64, 0.2, post_layers=post_layers)


_FILES = Path(os.environ.get("GNNBENCH_DATA", "data/pyg")).absolute().with_name("files")
# ogbn-arxiv's size, with 20,400 training nodes.
_LARGE = _generated(169_343, 13, 128, 40, 20_400 / 169_343)
_PRODUCTS = _generated(2_449_029, 50.5, 100, 47, 0.08)
_FULL = _sampler("full")
_NEIGHBOR = _sampler("neighbor", fanout=[15, 10, 5], batch_size=1024)
_SAGE = _model("sage", 3, 256)
_GCN = _model("gcn", 3, 256, norm="batch")
_GAT = _model("gat", 2, 128, heads=4)
_GIN = _model("gin", 4, 64, 0, norm="batch")
_DIFFPOOL = _model("sage", 3, 64, 0, norm="batch")
_BF16: Settings = {"train": {"precision": "bf16"}}

_SMALL = _generated(2708, 4, 1433, 7, 0.05)
_SMALL_LINKS = _generated(2708, 4, 1433, 7, 0.85) | {"task": {"kind": "link"}}


def _on_gpu(name: str, summary: str, settings: Settings, epochs: int, measure: Measure = "epoch") -> Case:
    return Case(f"gpu-{name}", summary, settings, epochs, 3, measure, device="cuda")


# fmt: off
GROUPS: dict[str, tuple[Case, ...]] = {
    "main": (
        Case("gcn", "Large, full-batch GCN 3×256, batch norm", _LARGE | _FULL | _GCN, target=5),
        Case("gat", "Large, full-batch GAT 2×128, 4 heads", _LARGE | _FULL | _GAT, target=6),
        Case("neighbor", "Large, SAGE 3×256, fanout 15/10/5", _LARGE | _NEIGHBOR | _SAGE, target=3),
        Case("sampling", "The same, sampling and feature gathering alone", _LARGE | _NEIGHBOR | _SAGE,
             5, 5, "sampling"),
        Case("cluster", "Large, SAGE 3×256, 500 clusters, 20 a batch",
             _LARGE | _sampler("cluster", parts=500, parts_per_batch=20) | _SAGE, target=2.5),
        Case("restart-walk", "Large, SAGE 2×128, 10/10 most visited of 60 steps",
             _LARGE | _sampler("restart-walk", fanout=[10, 10]) | _model("sage", 2, 128)),
        Case("saint", "Large, SAGE 3×256, GraphSAINT, 6,000 walks of 2",
             _LARGE | _sampler("saint", batch_size=6000, coverage=10) | _SAGE),
        Case("khop", "Large, SAGE 2×128, whole 2-hop neighborhoods",
             _LARGE | _sampler("khop") | _model("sage", 2, 128)),
        Case("naive", "Large, SAGE 2×128, 16,384 random nodes a batch",
             _LARGE | _sampler("naive", batch_size=16384) | _model("sage", 2, 128)),
        Case("sgc", "Large, SGC, batch 1024", _LARGE | _sampler("sgc") | _model("mlp", 1, 64), 50),
        Case("evaluation", "Large, exact evaluation of SAGE 3×256 on half the nodes",
             _generated(169_343, 13, 128, 40, 0.005) | _NEIGHBOR | _SAGE, measure="evaluation"),
        Case("cora", "Cora, GCN 2×16", _named("cora") | _FULL | _model("gcn", 2, 16), 300, 4),
        Case("link", "Cora, link prediction, GCN 2×128, dot head",
             _named("cora") | {"task": {"kind": "link"}} | _FULL | _model("gcn", 2, 128, 0), 100, 4),
        Case("edge-concat", "120k labelled edges, SAGE 2×64, concat head", _edges("concat", 2), 9),
        Case("edge-dot", "The same, dot head", _edges("dot"), 9),
        Case("edge-bilinear", "The same, 4 bilinear forms", _edges("bilinear"), 9),
        Case("gin", "NCI1, GIN 4×64, batch norm, batch 128", _graphs("nci1", head="sum") | _GIN, 7),
        Case("diffpool", "PROTEINS, DiffPool on SAGE 3×64",
             _graphs("proteins", 64, head="diffpool") | _DIFFPOOL, 7),
        Case("isomorphism", "PROTEINS, isomorphism, GIN 4×64",
             _graphs("proteins", 64, kind="isomorphism") | _GIN, 5),
        Case("command", "Cora, 200 epochs of GCN: the whole command, warm",
             _named("cora") | _FULL | _model("gcn", 2, 16, input_dropout=0.5)
             | {"features": {"normalize": "rows"}, "train": {"lr": 0.01, "weight_decay": 5e-4}},
             200, measure="command"),
        Case("score", "Photo, sampled SAGE 2×128: time to 94% on validation",
             _named("photo") | _sampler("neighbor", fanout=[15, 10], batch_size=256) | _model("sage", 2, 128)
             | {"train": {"lr": 0.001}}, 16, measure="score", goal=0.94),
        Case("prediction", "Large, SAGE 3×256: the whole command that predicts every node",
             _generated(169_343, 13, 128, 40, 0.005) | _NEIGHBOR | _SAGE, 1, measure="prediction"),
        Case("first-loss", "The demo's graph with every cache cold: time to the first loss",
             _named("communities"), 1, measure="first loss", peer=False),
    ),
    "shapes": (
        Case("physics", "Physics, full-batch GCN 2×64", _named("physics") | _FULL | _model("gcn", 2, 64), 9),
        Case("tolokers", "Tolokers, full-batch SAGE 3×128, layer norm",
             _named("tolokers") | {"split": {"index": 0}} | _FULL | _model("sage", 3, 128, norm="layer"), 9),
        Case("github", "MUSAE GitHub, full-batch GCN 2×128",
             {"data": {"path": str(_FILES / "musae-github")}} | _FULL | _model("gcn", 2, 128), 9),
        Case("dd", "DD, DiffPool on SAGE 3×64", _graphs("dd", 32, head="diffpool") | _DIFFPOOL),
        Case("hiv", "HIV, GINE 4×64, batch 128", _graphs("hiv") | _model("gine", 4, 64, 0, norm="batch")),
        Case("directed", "50k nodes, directed, GCN 3×128",
             {"data": {"path": "directed.npz"}} | _FULL | _model("gcn", 3, 128), 5),
        Case("dense", "4k nodes of degree 1,000, GAT 2×64",
             _generated(4000, 1000, 64, 8) | _FULL | _model("gat", 2, 64, heads=4)),
        Case("hub", "50k nodes that all touch one hub, SAGE 2×128, fanout 15/10",
             {"data": {"path": "hub.npz"}} | _sampler("neighbor", fanout=[15, 10]) | _model("sage", 2, 128)),
        Case("odd-widths", "50k nodes, 37 features, SAGE 3×101, 13 classes",
             _generated(50_000, 12, 37, 13) | _FULL | _model("sage", 3, 101), 5),
    ),
    "bf16": (
        Case("gcn-bf16", "Large, the GCN in bf16 against the peer's fp32", _LARGE | _FULL | _GCN | _BF16),
        Case("neighbor-bf16", "Large, the sampled SAGE likewise", _LARGE | _NEIGHBOR | _SAGE | _BF16),
    ),
    "gpu": (
        _on_gpu("gcn", "Large, full-batch GCN 3×256, batch norm", _LARGE | _FULL | _GCN, 30),
        _on_gpu("gat", "Large, full-batch GAT 2×128, 4 heads", _LARGE | _FULL | _GAT, 30),
        _on_gpu("neighbor", "Large, SAGE 3×256, fanout 15/10/5", _LARGE | _NEIGHBOR | _SAGE, 7),
        _on_gpu("cluster", "Large, SAGE 3×256, 500 clusters, 20 a batch",
                _LARGE | _sampler("cluster", parts=500, parts_per_batch=20) | _SAGE, 9),
        _on_gpu("sgc", "Large, SGC, batch 1024", _LARGE | _sampler("sgc") | _model("mlp", 1, 64), 30),
        _on_gpu("evaluation", "Large, exact evaluation of SAGE 3×256 on half the nodes",
                _generated(169_343, 13, 128, 40, 0.005) | _NEIGHBOR | _SAGE, 15, "evaluation"),
        _on_gpu("small", "Cora's size, GCN 2×16", _SMALL | _FULL | _model("gcn", 2, 16), 200),
        _on_gpu("link", "Cora's size, link prediction, GCN 2×128",
                _SMALL_LINKS | _FULL | _model("gcn", 2, 128, 0), 200),
        _on_gpu("edge", "120k labelled edges, SAGE 2×64, concat head", _edges("concat", 2), 100),
        _on_gpu("gin", "NCI1's size, GIN 4×64, batch norm, batch 128",
                _graphs("", head="sum") | {"data": {"path": "graphs"}} | _GIN, 7),
    ),
    "scale": (
        Case("products-neighbor", "ogbn-products' size, SAGE 3×256, fanout 15/10/5",
             _PRODUCTS | _NEIGHBOR | _SAGE, 1, peer=False),
        Case("products-cluster", "The same, 4,000 clusters, 20 a batch",
             _PRODUCTS | _sampler("cluster", parts=4000, parts_per_batch=20) | _SAGE, 1, peer=False),
        Case("products-sgc", "The same, SGC", _PRODUCTS | _sampler("sgc") | _model("mlp", 2, 256), 1,
             peer=False),
    ),
}
# fmt: on
