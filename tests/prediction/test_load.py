import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

import gnnbench
from gnnbench.errors import InputError
from tests.prediction.samples import community, small_graphs, train
from tests.prediction.test_own_data import labelled

PAGE = Path(__file__).parents[2] / "docs" / "predictions.md"


def test_the_python_examples_of_the_docs_run_and_pyg_layers_give_the_same_outputs():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, names)
    assert names["probabilities"].shape == (34, 4)
    torch.testing.assert_close(names["in_pyg"], names["probabilities"])


def test_the_model_gives_the_probabilities_that_predict_writes():
    graph = community()
    result = train(graph, features__degree=True, features__normalize="standard")
    model, table = gnnbench.load(result.run), gnnbench.predict(result).columns
    assert model.classes == ("0", "1", "2")
    np.testing.assert_allclose(model(graph)[:, 2], table["probability_2"], atol=1e-6)
    np.testing.assert_allclose(
        model.embed(graph), gnnbench.predict(result, embeddings=True).embeddings, atol=1e-5
    )


def test_a_graph_gets_the_same_output_alone_in_a_list_and_in_a_batch():
    model, graphs = gnnbench.load(train(small_graphs())), small_graphs(5, seed=99)
    together = model(graphs)
    assert together.shape == (5, 1)
    torch.testing.assert_close(model(Batch.from_data_list(graphs)), together)
    for alone in (graphs[3], graphs[3:4], Batch.from_data_list(graphs[3:4])):
        torch.testing.assert_close(model(alone), together[3:4])


def test_an_edge_model_has_a_row_for_each_column_of_edge_index():
    graph = labelled("edges")
    result = train(graph)
    table = gnnbench.predict(result).columns
    by_pair = {
        frozenset(pair): p
        for *pair, p in zip(table["source"], table["target"], table["probability"], strict=True)
    }
    expected = [by_pair[frozenset(pair)] for pair in graph.edge_index.T.tolist()]
    np.testing.assert_allclose(gnnbench.load(result)(graph)[:, 0], expected, atol=1e-6)


def test_loading_and_calling_leave_the_callers_random_numbers_alone():
    graph = community()
    result, state = train(graph), torch.get_rng_state()
    gnnbench.load(result)(graph)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_graph_of_another_width_is_refused():
    graph = community()
    model = gnnbench.load(train(graph))
    graph.x = graph.x[:, :4]
    with pytest.raises(InputError, match="trained on 6 features, and this data has 4"):
        model(graph)
