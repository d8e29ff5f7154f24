"""Adam over one flat array of all the weights. Importing `torch.optim` would cost over a second."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from gnnbench.kernels.adam import adam_update
from gnnbench.kernels.gradients import add_in_place


class Adam:
    """`torch.optim.Adam` after `clip_grad_norm_`. Build it once the network is on its device.

    Each trainable parameter, and its gradient, becomes a view of the flat arrays.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0, clip: float = 0) -> None:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        self._decay, self._clip = float(weight_decay), float(clip)
        self.weights = torch.cat(
            [parameter.detach().reshape(-1) for parameter in trained] or [torch.empty(0)]
        )
        self.gradient, self._mean, self._square = (torch.zeros_like(self.weights) for _ in range(3))
        self._steps = 0
        sizes = [parameter.numel() for parameter in trained]
        start = 0
        for parameter, size in zip(trained, sizes, strict=True):
            parameter.data = self.weights[start : start + size].view_as(parameter)
            add_in_place(parameter, self.gradient[start : start + size].view_as(parameter))
            start += size

    def step(self, lr: float) -> None:
        """Update the weights and clear the gradient."""
        self._steps += 1
        adam_update(
            self.weights, self.gradient, self._mean, self._square, self._steps, lr, self._decay, self._clip
        )

    def state(self) -> dict[str, Tensor]:
        """The live moments, not copies."""
        return {"mean": self._mean, "square": self._square, "steps": torch.tensor(self._steps)}

    def load(self, state: Mapping[str, Tensor]) -> None:
        self._mean.copy_(state["mean"])
        self._square.copy_(state["square"])
        self._steps = int(state["steps"])
