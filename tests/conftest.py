import os
import tempfile
from pathlib import Path

import pytest

# Set before gnnbench is imported, and inherited by trainers: compiled kernels are shared by every test.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(tempfile.gettempdir()) / f"gnnbench-tests-{os.getuid()}"))
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# Tests run side by side, and OpenMP threads that spin would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own runs and caches."""
    monkeypatch.setenv("GNNBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True, scope="session")
def pygs_layers_work_on_any_python():
    """Many tests build one as their reference."""
    from gnnbench.models.pyg import mend_inspector

    mend_inspector()


@pytest.fixture
def real_data():
    """The folder of PyG dataset roots. The folders `files` and `ogb` lie beside it."""
    folder = os.environ.get("GNNBENCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real datasets: set GNNBENCH_DATA to a folder of PyG dataset roots")
    return Path(folder)
