"""`python -m benchmarks.peer.cora ROOT [--plain]`: the PyG script that does the `command` case's job."""

import copy
import sys

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import transforms
from torch_geometric.datasets import Planetoid
from torch_sparse import SparseTensor

from benchmarks.peer.figures import figures, print_figures
from benchmarks.peer.models import SparseInputGcn

prepare = [transforms.NormalizeFeatures(), transforms.ToSparseTensor(), transforms.GCNNorm()]
data = Planetoid(sys.argv[1], "Cora", transform=transforms.Compose(prepare))[0]
x = data.x if "--plain" in sys.argv else SparseTensor.from_dense(data.x).fill_cache_()
model = nn.ModuleList([SparseInputGcn(data.num_features, 16), SparseInputGcn(16, 7)])
optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)


def scores(*, training: bool) -> Tensor:
    if isinstance(x, Tensor):
        h = F.dropout(x, 0.5, training)
    else:
        h = x.set_value(F.dropout(x.storage.value(), 0.5, training), layout="csr")
    return model[1](F.dropout(model[0](h, data.adj_t).relu_(), 0.5, training), data.adj_t)


@torch.inference_mode()
def accuracy(mask: Tensor) -> float:
    return (scores(training=False)[mask].argmax(1) == data.y[mask]).float().mean().item()


best = 0.0
for _ in range(200):
    optimizer.zero_grad()
    loss = F.cross_entropy(scores(training=True)[data.train_mask], data.y[data.train_mask])
    loss.backward()
    optimizer.step()
    if (validation := accuracy(data.val_mask)) > best:
        best, weights = validation, copy.deepcopy(model.state_dict())
model.load_state_dict(weights)
print(f"Test accuracy {accuracy(data.test_mask):.3f}", file=sys.stderr)
print_figures(figures(model, loss.item()))
