"""One batch's loss and gradient, and what the step adds to its epoch's tally."""

from typing import NamedTuple

from torch import Tensor

from gnnbench.training.assembly import Assembly
from gnnbench.training.feeder import Ready


class Counts(NamedTuple):
    batches: int = 0
    examples: int = 0
    nodes: int = 0
    messages: int = 0

    @classmethod
    def of(cls, ready: Ready | None) -> Counts:
        return cls(1, ready.examples, ready.nodes, ready.messages) if ready else cls()


def batch_loss(assembly: Assembly, ready: Ready, key: int = 0) -> tuple[Tensor, dict[str, Tensor]]:
    """What training minimises, and the parts of it to show. `key` decides the dropout."""
    output = assembly.network(ready.staged, key, ready.pair_x)
    loss = assembly.fitted.objective.loss(output.scores, ready.targets, ready.loss_weight)
    return loss if output.penalty is None else loss + output.penalty, {"loss": loss, **output.extras}


def backpropagate(assembly: Assembly, ready: Ready, epoch: int, step: int) -> dict[str, Tensor]:
    """Add to the weights' gradients. Returns what to show, each times the batch's examples."""
    total, shown = batch_loss(assembly, ready, hash((assembly.seed, assembly.fold, epoch, step)) % 2**62)
    total.backward()
    return {name: value.detach() * ready.examples for name, value in shown.items()}
