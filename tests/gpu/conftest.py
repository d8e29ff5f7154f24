import pytest
import torch

from tests.gpu.pretend import pretend_gpu
from tests.runs.driving import no_run_outlives_its_test  # noqa: F401

HAS_CARD = torch.cuda.is_available()


@pytest.fixture
def card():
    """For what only a real GPU can show."""
    if not HAS_CARD:
        pytest.skip("needs a GPU")


@pytest.fixture
def cuda(monkeypatch):
    """A real GPU if there is one, or else the stand-in."""
    if HAS_CARD:
        yield torch.device("cuda:0")
        return
    with pretend_gpu(monkeypatch) as device:
        yield device
