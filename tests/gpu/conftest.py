import pytest
import torch

from tests.runs.driving import no_run_outlives_its_test  # noqa: F401


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device("cuda:0")
