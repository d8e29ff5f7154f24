import networkx as nx
import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from torch_geometric.data import Data
from torch_geometric.nn import SGConv
from torch_geometric.transforms import SIGN

from gnnbench.config.samplers import ClusterSampler, RestartWalkSampler, SaintSampler, SgcSampler
from gnnbench.config.schema import Config
from gnnbench.graph import Graph
from gnnbench.models.network import evaluating
from gnnbench.progress import silent
from gnnbench.sampling.cluster import Cluster, partition
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.naive import Naive
from gnnbench.sampling.neighbor import Neighbor
from gnnbench.sampling.restart_walk import RestartWalk
from gnnbench.sampling.saint import Saint
from gnnbench.sampling.sampler import Job
from gnnbench.sampling.sgc import propagate
from gnnbench.training.assembly import Assembly
from gnnbench.training.experiment import prepare
from gnnbench.training.predictor import NodePredictor
from tests.planted import communities, numbers, one_graph, random_pairs


def job_on(reference, seeds=None, layers=1, **more):
    graph = Graph.from_edges(
        np.transpose(reference.edges), len(reference), both_ways=not reference.is_directed()
    )
    seeds = np.arange(len(reference)) if seeds is None else np.array(seeds)
    return Job(graph, seeds.astype(np.int32).reshape(len(seeds), -1), layers, 0, **more)


def messages(batch, layer=-1):
    """{(sender, receiver): weight} in the graph's own numbers."""
    block = batch.blocks[layer]
    nodes = np.arange(block.num_src) if batch.nodes is None else batch.nodes
    receivers = np.repeat(nodes[: block.num_dst], np.diff(block.indptr))
    weight = np.ones(len(receivers)) if block.weight is None else block.weight
    return dict(
        zip(zip(nodes[block.indices].tolist(), receivers.tolist(), strict=True), weight.tolist(), strict=True)
    )


EXACT = [
    {"kind": "full"},
    {"kind": "khop", "batch_size": 7},
    {"kind": "neighbor", "batch_size": 7, "fanout": [-1, 99, -1]},
    {"kind": "cluster", "parts": 3, "parts_per_batch": 3},
    {"kind": "naive", "batch_size": 999},
]


@pytest.mark.parametrize("sampler", EXACT, ids=lambda sampler: sampler["kind"])
@pytest.mark.parametrize("layer", ["gcn", "sage", "gat", "gin"])
@pytest.mark.parametrize("directed", [False, True])
def test_a_sampler_that_drops_nothing_equals_the_whole_graph(sampler, layer, directed):
    rng = np.random.default_rng(0)
    ends = random_pairs(rng, 140, 260)
    weights = {"w": numbers(rng.random(ends.shape[1]) + 0.5, "weight")} if directed else {}
    dataset = one_graph(
        ends,
        rng.normal(size=(150, 5)),
        directed=directed,
        nodes={"y": numbers(rng.random(150))},
        edges=weights,
    )
    sections = {
        "sampler": sampler,
        "model": {"layer": layer, "layers": 3},
        "split": {"kind": "fixed", "ratios": (0.2, 0.4, 0.4)},
    }
    config = Config.model_validate({"data": {"name": "planted"}} | sections)
    assembly = Assembly(prepare(config, dataset), 0, 0, torch.device("cpu"))
    network, scene, seen = assembly.network, assembly.training_scene, []
    whole = NodePredictor(network, scene, np.arange(150)[:, None]).scores()[assembly.parts[0].rows]
    for step in range(assembly.sampler.steps):
        batch = assembly.sampler.sample(1, step)
        with evaluating(network):
            torch.testing.assert_close(network(network.stage(batch, scene.inputs)).scores, whole[batch.items])
        seen += batch.items.tolist()
    assert sorted(seen) == list(range(30))


@pytest.mark.parametrize("fanout", [2, 5])
def test_every_set_of_neighbors_is_as_likely_and_stands_for_the_whole_degree(fanout):
    sampler, drawn = Neighbor(job_on(nx.star_graph(7), [0]), 1, (fanout,)), []
    for epoch in range(1500):
        kept = messages(sampler.sample(epoch, 0))
        assert len(kept) == fanout
        assert sum(kept.values()) == pytest.approx(7)
        drawn.append(sum(1 << sender for sender, _ in kept))
    counts = np.unique(drawn, return_counts=True)[1]
    assert len(counts) == 21
    assert chisquare(counts).pvalue > 0.01


def test_the_first_fanout_is_the_seeds_and_degrees_are_the_whole_graphs():
    reference = nx.random_regular_graph(12, 4000, seed=0)
    batch = Neighbor(job_on(reference, [1, 2], layers=2), 2, (5, 2)).sample(1, 0)
    first, last = batch.blocks
    assert np.diff(first.indptr).tolist() == [5, 5] + [2] * (last.num_src - 2)
    assert set(first.degree) == {12}
    assert all(reference.has_edge(*pair) for pair in messages(batch, 0))


@pytest.mark.parametrize("directed", [False, True])
def test_a_large_batch_of_whole_neighborhoods_is_what_networkx_reaches(directed):
    reference = nx.gnm_random_graph(9001, 60_000, seed=0, directed=directed)
    seeds = range(0, 9001, 20)
    sampler = KHop(job_on(reference, seeds, layers=3), len(seeds))
    batch = sampler.sample(1, 0)
    assert len(batch.blocks[0].indices) > 3 * 2**13
    heard = nx.reverse_view(reference) if directed else reference
    for layer, hops in enumerate([2, 1, 0]):
        near = nx.multi_source_dijkstra_path_length(heard, set(seeds), hops)
        assert set(messages(batch, layer)) == {(sender, node) for node in near for sender in heard[node]}
    assert len(set(batch.nodes)) == len(batch.nodes)
    KHop(job_on(nx.path_graph(400_000), [0]), 1).sample(1, 0)  # It leaves this thread longer arrays.
    assert np.array_equal(sampler.sample(1, 0).nodes, batch.nodes)


def test_restart_walks_weigh_senders_as_personalised_pagerank_does():
    reference = nx.barabasi_albert_graph(30, 2, seed=1)
    settings = RestartWalkSampler(fanout=(3,), walk_steps=50_000, restart=0.3)
    kept = messages(RestartWalk(job_on(reference, [9]), settings).sample(1, 0))
    rank = nx.pagerank(reference, 0.7, {9: 1})
    top = sorted(set(rank) - {9}, key=rank.get)[-3:]
    expected = {(node, 9): reference.degree[9] * rank[node] / sum(map(rank.get, top)) for node in top}
    assert kept == pytest.approx(expected, rel=0.05)


def test_several_parts_in_a_batch_keep_the_edges_between_them():
    reference = nx.ring_of_cliques(4, 10)
    vanilla, together = (
        Cluster(job_on(reference), ClusterSampler(parts=4, parts_per_batch=q), silent) for q in (1, 4)
    )
    assert [len(messages(vanilla.sample(1, step))) for step in range(4)] == [90] * 4
    assert len(messages(together.sample(1, 0))) == 2 * reference.size()


def test_a_batch_with_no_training_node_is_skipped():
    sampler = Cluster(
        job_on(nx.ring_of_cliques(4, 10), [3]), ClusterSampler(parts=4, parts_per_batch=1), silent
    )
    assert sum(sampler.sample(1, step) is None for step in range(4)) == 3


@pytest.mark.parametrize("parts", [1, 2, 7, 500])
@pytest.mark.parametrize(
    "ends", [[[], []], [[0, 0, 0, 3, 5], [1, 1, 0, 4, 3]]], ids=["no edges", "directed with repeats"]
)
def test_any_graph_is_partitioned(ends, parts):
    part = partition(Graph.from_edges(np.array(ends, int), 20), parts)
    assert len(part) == 20
    assert 0 <= part.min() <= part.max() < parts


def test_naive_batches_keep_only_the_edges_among_their_nodes():
    reference = nx.gnm_random_graph(100, 600, seed=0)
    batch = Naive(job_on(reference), 25).sample(1, 2)
    assert set(messages(batch)) == set(reference.subgraph(batch.nodes.tolist()).to_directed().edges)


def test_saints_weights_undo_its_liking_for_hubs():
    reference = nx.barabasi_albert_graph(60, 2, seed=0)
    sampler = Saint(job_on(reference), SaintSampler(batch_size=8, coverage=300), silent)
    degree = np.array([d for _, d in reference.degree], float)
    plain, weighted, received = [], [], []
    for epoch in range(1, 600):
        batch = sampler.sample(epoch, 0)
        plain.append(degree[batch.items].mean())
        weighted.append((degree[batch.items] * batch.loss_weight).mean())
        if 0 in batch.nodes:
            received.append(sum(w for (_, receiver), w in messages(batch).items() if receiver == 0))
    assert np.mean(weighted) == pytest.approx(degree.mean(), rel=0.05)
    assert np.mean(plain) > 1.3 * degree.mean()
    assert np.mean(received) == pytest.approx(degree[0], rel=0.05)


def test_training_negatives_are_fresh_and_never_a_training_link():
    reference = nx.gnm_random_graph(30, 200, seed=0)
    job = job_on(reference, list(reference.edges), negatives=2, linked=job_on(reference).graph)
    for sampler in (Neighbor(job, 200, (2,)), Naive(job, 30)):
        drawn = []
        for batch in (sampler.sample(1, 0), sampler.sample(2, 0)):
            pairs = batch.nodes[batch.seeds].tolist()
            assert [reference.has_edge(*pair) for pair in pairs] == [True] * 200 + [False] * (
                len(pairs) - 200
            )
            assert len(pairs) > 590
            drawn.append(pairs[200:])
        assert drawn[0] != drawn[1]


def test_propagated_features_equal_pygs_sgc_and_sign(monkeypatch):
    monkeypatch.setattr("gnnbench.sampling.sgc._CHUNK_BYTES", 1)
    ends, x = communities(50).edge_index, torch.randn(50, 40, generator=torch.Generator().manual_seed(0))
    graph, both = (
        Graph.from_edges(ends, 50, both_ways=True),
        torch.from_numpy(np.hstack([ends, ends[::-1]])).long(),
    )
    conv = SGConv(40, 1, K=3, cached=True)
    conv(x, both)
    assert propagate(graph, x.numpy(), SgcSampler(hops=3), "x", silent) == pytest.approx(
        conv._cached_x.numpy(), abs=1e-5
    )
    sign = SIGN(2)(Data(x, torch.cat([both, torch.arange(50).repeat(2, 1)], 1)))
    hops = propagate(graph, x.numpy(), SgcSampler(keep_hops=True), "x", silent)
    assert hops == pytest.approx(torch.cat([x, sign.x1, sign.x2], 1).numpy(), abs=1e-5)


def test_drawing_negatives_ends_on_a_complete_graph():
    reference = nx.complete_graph(12)
    job = job_on(reference, list(reference.edges), negatives=2, linked=job_on(reference).graph)
    assert len(Naive(job, 12).sample(1, 0).seeds) == 66
