import pytest

from tests.fence import loops_stay_in_bounds  # noqa: F401


@pytest.fixture(params=["numba", "torch"])
def form(request, monkeypatch):
    """Runs the test with each form of the kernels."""
    monkeypatch.setattr("gnnbench.kernels.device.TORCH_FORM", request.param == "torch")
    return request.param
