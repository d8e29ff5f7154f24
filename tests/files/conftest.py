import pytest

from gnnbench.config.data import Data
from gnnbench.data.files.read import read_files
from gnnbench.data.validate import validate


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


@pytest.fixture
def read(write):
    """Text or bytes under a file's key is saved as a .csv first."""

    def read(labels=(), **keys):
        for key in ("edges", "nodes", "features", "graphs", "molecules"):
            if isinstance(keys.get(key), str | bytes):
                keys[key] = write(f"{key}.csv", keys[key])
        return validate(read_files(Data(**keys), labels=labels))

    return read
