"""One batch's loss and gradient, and what the step adds to its epoch's tally."""

from typing import NamedTuple

from torch import Tensor

from gnnbench.kernels.joins import add
from gnnbench.training.assembly import Assembly
from gnnbench.training.feeder import Ready

type Shown = dict[str, Tensor | float]
"""A GPU's numbers stay there, as reading one waits for it."""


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
    return loss if output.penalty is None else add(loss, output.penalty), {"loss": loss, **output.extras}


def backpropagate(assembly: Assembly, ready: Ready, epoch: int, step: int) -> Shown:
    """Add to the weights' gradients. Returns what to show, each times the batch's examples."""
    key = hash((assembly.seed, assembly.fold, epoch, step)) % 2**62
    tape = assembly.network.tape

    def run(key: int) -> dict[str, Tensor]:
        return tape.backpropagate(lambda: batch_loss(assembly, ready, key))

    shown = ready.replay(run, key) if ready.replay and tape.suffices else run(key)
    return {name: (v.item() if v.is_cpu else v.detach()) * ready.examples for name, v in shown.items()}
