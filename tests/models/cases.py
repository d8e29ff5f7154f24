"""Small graphs and networks, and the same graphs as PyG takes them."""

import numpy as np
import torch
from scipy.sparse import coo_array

from gnnbench.config.schema import Config
from gnnbench.graph import Batch, Graph
from gnnbench.kernels.blocks import exact_blocks
from gnnbench.models.network import Network, Shape


def random_graph(nodes=40, edges=150, *, directed=True, weighted=False, seed=0):
    """No loops, and the last three nodes are isolated. Weights are whole numbers."""
    random = np.random.default_rng(seed)
    ends = random.integers(0, max(nodes - 3, 1), (2, edges))
    ends = ends[:, ends[0] != ends[1]]
    matrix = coo_array((np.ones(ends.shape[1]), tuple(ends)), (nodes, nodes)).tocsr()
    return as_graph(matrix if directed else matrix + matrix.T, weighted=weighted, symmetric=not directed)


def as_graph(matrix, *, weighted=False, symmetric=False):
    matrix = matrix.tocsr()
    weight = matrix.data.astype(np.float32) if weighted else None
    ids = np.arange(matrix.nnz, dtype=np.int32)
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), weight, ids, symmetric)


def edge_list(graph):
    """PyG's edge_index and each column's edge id. A message of weight w is listed w times."""
    receivers = np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr))
    copies = 1 if graph.weight is None else graph.weight.astype(int)
    rows = np.stack([graph.indices, receivers, graph.edge_ids]).repeat(copies, axis=1)
    return torch.from_numpy(rows[:2]), torch.from_numpy(rows[2])


def features(rows, width, density=1.0, seed=1):
    random = np.random.default_rng(seed)
    return (random.normal(size=(rows, width)) * (random.random((rows, width)) < density)).astype(np.float32)


def build(shape, task=None, *, sections=None, **model):
    """Without dropout unless it is asked for, and with no weight left at 0 or 1."""
    settings = {"data": {"name": "cora"}, "task": task or {"kind": "node"}, "model": {"dropout": 0, **model}}
    torch.manual_seed(0)
    network = Network(Config.model_validate(settings | (sections or {})), Shape(**shape))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return network


def whole(graph, layers, seeds=None, graph_ptr=None):
    seeds = np.arange(graph.num_nodes)[:, None] if seeds is None else np.asarray(seeds)
    return Batch(None, (graph.block,) * layers, seeds.astype(np.int32), np.arange(len(seeds)), graph_ptr)


def reaching(graph, layers, seeds):
    """A batch whose blocks shrink towards the seeds."""
    batch = Batch(*exact_blocks(graph, graph.degree, seeds[:, None], layers), np.arange(len(seeds)))
    assert batch.blocks[-1].num_dst == len(seeds)
    return batch


def gradients(module, out):
    """Of a fixed random projection of `out`, by parameter name."""
    direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(2))
    names, parameters = zip(*module.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad((out * direction).sum(), parameters), strict=True))


def assert_close(ours, theirs):
    """To rounding, measured against the largest number that is compared."""
    values = theirs.values() if isinstance(theirs, dict) else [theirs]
    scale = max((float(value.detach().abs().max()) for value in values if value.numel()), default=0)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=3e-5 * max(scale, 1))
