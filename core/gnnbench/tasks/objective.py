"""The loss, and the way from a model's scores back to the user's units. Fitted on training labels alone."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gnnbench.kernels.losses import cross_entropy, logistic
from gnnbench.tasks.labels import Target


@dataclass(frozen=True)
class Objective:
    target: Target
    center: tuple[float, ...] = ()
    """Regression learns (label - center) / spread."""
    spread: tuple[float, ...] = ()
    class_weights: tuple[float, ...] = ()
    """One for each class; of two classes, the positive one's against 1 for each column."""

    @classmethod
    def fit(cls, target: Target, labels: np.ndarray, weighted: bool) -> Objective:
        if target.kind == "regression":
            known = np.ma.masked_invalid(labels)
            spread = known.std(0).filled(0)
            return cls(
                target,
                tuple(known.mean(0).filled(0).tolist()),
                tuple(np.where(spread > 0, spread, 1).tolist()),
            )
        if not weighted:
            return cls(target)
        if target.kind == "multiclass":
            counts = np.bincount(labels[:, 0].astype(int), minlength=target.outputs)
            weights = len(labels) / np.count_nonzero(counts) / np.maximum(counts, 1)
        else:
            weights = np.maximum((labels == 0).sum(0), 1) / np.maximum((labels == 1).sum(0), 1)
        return cls(target, class_weights=tuple(weights.tolist()))

    def targets(self, labels: np.ndarray) -> Tensor:
        """Labels as `loss` takes them."""
        if self.target.kind == "multiclass":
            return torch.from_numpy(labels[:, 0].astype(np.int64))
        scaled = (labels - self.center) / self.spread if self.center else labels
        return torch.from_numpy(scaled.astype(np.float32))

    def loss(self, scores: Tensor, targets: Tensor, weight: Tensor | None = None) -> Tensor:
        """The mean over the labels that are not blank, each row times its `weight`."""
        by_class = _on_device(self.class_weights, scores.device) if self.class_weights else None
        if self.target.kind == "multiclass":
            if by_class is not None:
                weight = by_class[targets] if weight is None else by_class[targets] * weight
            return cross_entropy(scores, targets, weight)
        if self.target.kind == "binary" and by_class is None:
            return logistic(scores, targets, weight)
        # With one column, a row with a blank is no example at all.
        known = ~targets.isnan() if targets.shape[1] > 1 else None
        filled = targets if known is None else targets.nan_to_num()
        if self.target.kind == "regression":
            losses = F.mse_loss(scores, filled, reduction="none")
        else:
            losses = F.binary_cross_entropy_with_logits(scores, filled, pos_weight=by_class, reduction="none")
        if weight is not None:
            losses = losses * weight[:, None]
        return losses.mean() if known is None else (losses * known).sum() / known.sum()

    def outputs(self, scores: Tensor) -> np.ndarray:
        """float64 [rows, outputs]: probabilities, or values in the labels' own units."""
        exact = torch.from_numpy(scores.detach().cpu().numpy().astype(np.float64))
        match self.target.kind:
            case "regression":
                return np.asarray(exact.numpy() * self.spread + self.center)
            case "multiclass":
                return torch.softmax(exact, 1, out=exact).numpy()
        return exact.sigmoid_().numpy()


@cache
def _on_device(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, device=device)
