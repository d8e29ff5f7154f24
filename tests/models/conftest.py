import pytest


@pytest.fixture(params=["numba", "torch"])
def form(request, monkeypatch):
    """Runs the test with each form of the kernels."""
    monkeypatch.setenv("GNNBENCH_KERNELS", request.param)
    return request.param
