"""A trained model as a torch module."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Config
from gnnbench.errors import InputError
from gnnbench.prediction import answers, sources
from gnnbench.prediction.ids import pair_keys, positions
from gnnbench.prediction.rows import embedded_rows, example_rows, given_rows
from gnnbench.prediction.subject import Subject, join
from gnnbench.prediction.trained import Trained
from gnnbench.progress import silent


class TrainedModel(nn.Module):
    """Call it on a PyG `Data`, `Batch` or list of `Data`. It prepares features and edges as the run did.

    It computes no gradients. To train further, load `encoder.state_dict()` into PyG's layers.
    """

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self._trained = trained
        network = trained.network()
        self.encoder, self.diffpool, self.head = network.encoder, network.diffpool, network.head
        self.config: Config = trained.config
        self.labels, self.classes = trained.target.names, trained.target.classes
        self.threshold = trained.threshold
        self.eval()

    def forward(self, data: object, pairs: Tensor | None = None) -> Tensor:
        """[rows, outputs]: probabilities, or values in the labels' units, of each node, edge or graph.

        `pairs` [2, n] are the links to score, or for isomorphism the graphs to compare.
        """
        kind, subject = self.config.task.kind, self._subject(data)
        if (pairs is None) == (kind in ("link", "isomorphism")):
            raise InputError(
                f"A {kind} model {'needs' if pairs is None else 'takes no'} pairs of shape [2, n]."
            )
        if pairs is None:
            rows = example_rows(subject)
        else:
            rows = given_rows(subject, sources.read_pairs(torch.as_tensor(pairs).T.cpu().numpy(), silent))
        outputs = self._trained.fitted.objective.outputs(torch.from_numpy(answers.compute(subject, rows)))
        listed = getattr(data, "edge_index", None)
        if kind == "edge" and listed is not None and listed.shape[1] != len(outputs):
            outputs = outputs[_folded_rows(listed.T.cpu().numpy(), rows.seeds)]
        return torch.from_numpy(outputs).to(self._device, torch.float32)

    def embed(self, data: object) -> Tensor:
        """[rows, width]: what the head reads of each node, or in a graph task of each graph."""
        subject = self._subject(data)
        return torch.from_numpy(answers.compute(subject, embedded_rows(subject), embeddings=True)).to(
            self._device
        )

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    def _subject(self, data: object) -> Subject:
        """Whatever the data, all of its edges carry messages, and the weights are this module's as they are now."""
        trained = replace(self._trained, weights=self.state_dict(), fingerprint="")
        return join(trained, sources.read_object(trained, data), self._device, silent)


def _folded_rows(listed: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """An undirected edge is predicted once, and PyG lists it both ways."""
    rows = np.empty(len(listed), np.int64)
    for way in (listed[:, 0] <= listed[:, 1], listed[:, 0] > listed[:, 1]):
        rows[way] = positions(pair_keys(listed[way]), pair_keys(kept))
    return rows
