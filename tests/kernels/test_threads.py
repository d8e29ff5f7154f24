import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from gnnbench.kernels.lanes import AVX2, AVX512
from gnnbench.kernels.threads import set_threads
from gnnbench.models.inputs import Inputs
from tests.models.cases import build, features, gradients, random_graph, whole


@pytest.mark.skipif(not AVX2, reason="the dense products are torch's, whose sums may follow the threads")
@pytest.mark.parametrize("layer", ["sage", "gat"])
def test_no_bit_depends_on_the_threads_that_stage_or_compute(layer):
    network = build({"features": 30, "outputs": 5}, layer=layer, heads=2, norm="batch", dropout=0.5)
    batch, inputs = whole(random_graph(6000, 30_000), 2), Inputs(features(6000, 30), None, "cpu")
    with ThreadPoolExecutor(3) as pool:
        staged = list(pool.map(lambda _: network.stage(batch, inputs), range(3)))
    before, results = torch.get_num_threads(), []
    try:
        for threads in 1, 2, 3:
            set_threads(threads)
            scores = network(staged.pop(), 5).scores
            results.append({"scores": scores, **gradients(network, scores)})
    finally:
        set_threads(before)
    for other in results[1:]:
        torch.testing.assert_close(other, results[0], rtol=0, atol=0)


@pytest.mark.skipif(not AVX512, reason="the other tests run that code here")
def test_the_loops_compiled_for_a_processor_without_avx512_equal_pygs_layers():
    script = (
        "from gnnbench.kernels.lanes import LANES; assert LANES == 8\n"
        "from tests.models.test_layers import GRAPHS, compare\n"
        "compare('gat', GRAPHS['weighted'], [5, 90, 3], heads=9, norm='layer')"
    )
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], env=os.environ | older, cwd=root, check=True)
