"""A user's PyG objects, and the trained model, already on the GPU."""

import pytest
import torch
from torch_geometric.data import Batch, Data

import gnnbench


def graph(nodes=120, **more):
    ends = torch.randint(nodes, (2, 6 * nodes))
    return Data(x=torch.randn(nodes, 5), edge_index=torch.cat([ends, ends.flip(0)], 1), **more)


def data_for(task):
    torch.manual_seed(0)
    if task == "graph":
        return Batch.from_data_list(
            [graph(9, y=torch.tensor([i % 2]), edge_attr=torch.rand(108, 2)) for i in range(60)]
        )
    part = torch.arange(120) % 3
    masks = {f"{name}_mask": part == i for i, name in enumerate(("train", "val", "test"))}
    labels = {
        "node": {"y": torch.randint(3, (120,)), **masks},
        "edge": {"edge_label": torch.randint(3, (720,)).repeat(2)},
    }
    return graph(**labels.get(task, {}))


@pytest.mark.parametrize("task", ["node", "edge", "link", "graph"])
def test_data_on_the_gpu_trains_and_is_scored_as_on_the_cpu(cuda, task):
    here, there = data_for(task), data_for(task).to(cuda)
    run = gnnbench.train({"task": {"kind": task}, "train": {"epochs": 2, "device": "cuda"}}, data=there).run
    pairs = [[data.edge_index[:, :9]] if task == "link" else [] for data in (here, there)]
    expected, scores = gnnbench.load(run)(here, *pairs[0]), gnnbench.load(run).to(cuda)(there, *pairs[1])
    assert scores.is_cuda
    torch.testing.assert_close(scores.cpu(), expected, atol=1e-4, rtol=1e-3)
