import numpy as np
import pytest
import torch
from scipy import sparse

from gnnbench.kernels.dense import add_outer, add_rows, product, transposed
from gnnbench.kernels.device import CPU
from gnnbench.kernels.gather import gather
from gnnbench.kernels.lanes import AVX2
from gnnbench.kernels.sparse import Sparse


def close(ours, exact):
    np.testing.assert_allclose(
        ours, exact, rtol=1e-5, atol=1e-5 * max(np.abs(np.asarray(exact)).max(initial=0), 1)
    )


def test_dense_products_of_any_shape_equal_those_in_double_precision():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    sizes = [0, 1, 5, 6, 7, 16, 17, 33, 64, 65, 257, 401]
    for rows, depth, width in [*random.choice(sizes, (80, 3)).tolist(), (3000, 70, 40), (40, 9000, 70)]:
        a, b, bias, base = (torch.randn(s) for s in [(rows, depth), (depth, width), width, (rows, width)])
        a *= torch.rand(rows, depth) < random.choice([0, 0.05, 0.3, 1])
        exact = a.double() @ b.double()
        close(product(a, b, bias), exact + bias)
        close(product(a.T.contiguous().T, b.T.contiguous().T), exact)
        close(product(a, b, into=base.clone()), exact + base)
        add_outer(a.T.contiguous(), b, into := base.clone())
        close(into, exact + base)
        add_outer(b, a.T.contiguous(), into := base.T.contiguous().clone(), skip_b=True)
        close(into, (exact + base).T)
        add_rows(base, into := bias.clone())
        close(into, base.double().sum(0) + bias)
        assert torch.equal(transposed(a), a.T)


@pytest.mark.parametrize(
    ("rows", "depth", "width"), [(3, 128, 5), (700, 256, 64), (300, 123, 101), (90, 250, 33)]
)
def test_a_gated_product_is_exact_where_the_gate_is_open_and_finite_elsewhere(rows, depth, width):
    torch.manual_seed(0)
    a, b, base = torch.randn(rows, depth), torch.randn(depth, width), torch.randn(rows, width)
    gate = torch.rand(rows, width) * (torch.rand(rows, width) < 0.05)
    gate[rows // 2 :] = 1  # Both ways, in one product.
    exact, is_open = a.double() @ b.double(), gate != 0
    found = product(a, b, gate=gate, out=torch.full((rows, width), torch.nan))
    close(found[is_open], exact[is_open])
    close(product(a, b, into=base.clone(), gate=gate)[is_open], (exact + base)[is_open])
    close(product(a, b.T.contiguous().T, gate=gate)[is_open], exact[is_open])
    assert found.isfinite().all()
    if AVX2 and rows > 20:
        assert not found[:8][~is_open[:8]].any()


def test_a_nan_among_zeros_is_not_skipped():
    a = torch.zeros(300, 70)
    a[200, 69] = torch.nan
    assert product(a, torch.ones(70, 64)).isnan().all(1).nonzero().tolist() == [[200]]


@pytest.mark.parametrize("form", ["numba", "torch"])
def test_sparse_products_with_any_factors_equal_scipys(form, monkeypatch):
    monkeypatch.setattr("gnnbench.kernels.device.TORCH_FORM", form == "torch")
    random = np.random.default_rng(0)
    for _ in range(60):
        rows, more, width = random.choice([1, 9, 300]), random.choice([0, 5]), random.choice([1, 16, 17, 130])
        plain = sparse.random_array(
            (rows, rows + more), density=0.1, dtype=np.float32, format="csr", random_state=0
        )
        weight, left, right = (
            random.random(size, np.float32) if random.random() < 0.5 else None
            for size in (plain.nnz, *plain.shape)
        )
        loops = bool(random.integers(2))
        plain.data = np.ones_like(plain.data) if weight is None else weight
        exact = plain.toarray() + loops * np.eye(*plain.shape)
        exact = (1 if left is None else left[:, None]) * exact * (1 if right is None else right)
        matrix = Sparse(
            plain.indptr.astype(np.int64), plain.indices, plain.shape[1], weight, left, right, loops
        )
        matrix, x = matrix.staged(CPU, backward=True), torch.randn(5000, int(width))
        nodes = random.integers(0, len(x), plain.shape[1], np.int32)
        close(matrix.times(x, nodes=nodes), exact @ x.numpy()[nodes])
        close(
            matrix.rows(rows // 2, rows).times(x[nodes], x[0]),
            exact[rows // 2 :] @ x.numpy()[nodes] + x[0].numpy(),
        )
        close(matrix.transposed.times(x[:rows]), exact.T @ x[:rows].numpy())


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_gathered_rows_equal_numpys(kind):
    random = np.random.default_rng(0)
    for width, count in (1, 0), (7, 3), (33, 5000), (2000, 9), (128, 2**15):
        x, rows = random.normal(size=(50, width)).astype(kind), random.integers(50, size=count)
        np.testing.assert_array_equal(gather(torch.from_numpy(x), rows), x[rows].astype(np.float32))
