"""The whole of a preset.

A field's default here is the fallback; `defaults.resolve` replaces those that the user left unset with
ones that suit the data. So `model_fields_set` matters: store a config with `as_dict`.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, field_validator

from gnnbench.config.data import Data
from gnnbench.config.samplers import AutoSampler, Sampler
from gnnbench.config.section import Section
from gnnbench.config.splits import FixedSplit, Split
from gnnbench.config.tasks import AutoTask, Task
from gnnbench.errors import suggest

LAYERS = ("gcn", "sage", "gat", "gin", "gine", "mlp")
Rate = Annotated[float, Field(ge=0, lt=1)]


class Features(Section):
    """What is added to the features and to the message graph, after the split."""

    normalize: Literal["none", "rows", "standard"] = "none"
    """Scale a ready-made matrix: each row to sum to 1, or each column by the training split's spread."""
    half: bool = False
    """Keep dense features as 16-bit floats, in half the memory. All arithmetic stays as it is."""
    constant: bool = False
    """Add a feature that is 1 for every node."""
    degree: bool = False
    """Add the node's degree, as its logarithm and one-hot in bins."""
    pagerank: bool = False
    """Add the node's PageRank."""
    clustering: bool = False
    """Add the node's clustering coefficient."""
    random_walk: int = Field(0, ge=0, le=64)
    """Add the chance that a walk is back at the node after 1, 2, … this many steps."""
    embedding: int = Field(0, ge=0, le=4096)
    """Add a learned vector of this width for each node."""
    virtual_node: bool = False
    """Give each graph one more node, linked to all the others."""
    two_hop: bool = False
    """Also pass messages between nodes that are two edges apart."""
    reverse_edges: bool = False
    """On a directed graph, also pass messages against each edge."""
    edge_dropout: Rate = 0
    """Share of the messages dropped at random in each training step."""


class Model(Section):
    """The encoder that turns features into embeddings."""

    layer: str = "gcn"
    """gcn, sage, gat, gin, gine, mlp (no graph), or pyg:ClassName for another PyG convolution."""
    layers: int = Field(2, ge=1, le=256)
    """Number of such layers."""
    hidden: int = Field(64, ge=1, le=16384)
    """Width of each layer, in total over the attention heads."""
    output: int | None = Field(None, ge=1, le=16384)
    """Width of the embedding that a pair or graph head reads. By default `hidden`."""
    heads: int = Field(1, ge=1, le=256)
    """Attention heads."""
    dropout: Rate = 0.5
    """Dropout between layers."""
    input_dropout: Rate = 0
    """Dropout on the input features."""
    attention_dropout: Rate = 0
    """Dropout on GAT's attention weights."""
    activation: Literal["relu", "elu", "gelu"] = "relu"
    """Non-linearity between layers."""
    norm: Literal["none", "batch", "layer"] = "none"
    """Normalisation between layers."""
    residual: bool | Literal["learned"] = False
    """Add each layer's input to its output, as it is or through a learned linear map."""
    pre_layers: int = Field(0, ge=0, le=64)
    """Linear layers before the first graph layer."""
    post_layers: int = Field(0, ge=0, le=64)
    """Linear layers in the head. With 0, a node task's head folds into the last graph layer."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Further arguments of a pyg: layer, such as { K = 2 }."""
    init_from: str | None = None
    """Start from the encoder of this finished run."""
    freeze: bool = False
    """Keep that encoder as it is, and train the head alone."""

    @field_validator("layer")
    @classmethod
    def _is_known(cls, layer: str) -> str:
        if re.fullmatch(r"pyg:[A-Za-z]\w*", layer):
            return layer
        if layer.lower() not in LAYERS:
            raise ValueError(f'cannot be "{layer}". {suggest(layer, (*LAYERS, "pyg:ClassName"))}')
        return layer.lower()


class Train(Section):
    """How the model is fitted."""

    epochs: int = Field(200, ge=1, le=100_000_000)
    """Most passes over the training examples."""
    lr: float = Field(0.01, gt=0, le=1e30)
    """Adam's learning rate."""
    weight_decay: float = Field(0, ge=0, le=1000)
    """L2 penalty on the weights."""
    schedule: Literal["constant", "cosine", "step"] = "constant"
    """The learning rate stays, falls to 0 along a cosine, or halves after each quarter of the epochs."""
    clip: float = Field(0, ge=0, le=1e30)
    """Largest norm of the gradient. 0 is off."""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((0,), min_length=1, max_length=1000)
    """One model is trained for each seed, and the scores are averaged."""
    patience: int = Field(50, ge=0, le=100_000_000)
    """Stop after this many epochs without a better validation score. 0 is off."""
    select: Literal["metric", "loss"] = "metric"
    """Which validation number picks the best epoch."""
    eval_every: int = Field(1, ge=1, le=100_000_000)
    """Epochs between validations."""
    device: str = "auto"
    """auto (a GPU when there is one), cpu, cuda, or cuda:N."""
    devices: int = Field(1, ge=1, le=1024)
    """GPUs (or CPU processes) that train one model together, each on a batch of its own in every step."""
    precision: Literal["fp32", "bf16"] = "fp32"
    """bf16 makes the dense products faster where the hardware has it."""
    threads: int = Field(0, ge=0, le=1024)
    """CPU threads. 0 uses the cores that the process may use."""
    deterministic: bool = False
    """Make a GPU repeat its results exactly, at some cost in speed. A CPU always does."""
    tensorboard: bool = False
    """Also write TensorBoard logs into the run folder."""

    @field_validator("device")
    @classmethod
    def _is_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device.lower()):
            raise ValueError(f'cannot be "{device}". {suggest(device, ("auto", "cpu", "cuda", "cuda:0"))}')
        return device.lower()

    @field_validator("seeds")
    @classmethod
    def _differ(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("repeats a seed, which would only repeat its result")
        return seeds


class Config(Section):
    data: Data
    task: Task = Field(default_factory=AutoTask, discriminator="kind")
    split: Split = Field(default_factory=FixedSplit, discriminator="kind")
    features: Features = Field(default_factory=Features)
    sampler: Sampler = Field(default_factory=AutoSampler, discriminator="kind")
    model: Model = Field(default_factory=Model)
    train: Train = Field(default_factory=Train)

    def as_dict(self, *, complete: bool = False) -> dict[str, Any]:
        """The keys that were set, or all that have a value, as plain values that `build_config` takes."""
        settings = self.model_dump(mode="json", exclude_unset=not complete, exclude_none=True)
        for name in ("task", "split", "sampler"):
            if name in settings:
                settings[name] = {"kind": getattr(self, name).kind, **settings[name]}
        return settings
