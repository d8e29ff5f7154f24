import signal
import subprocess
import sys

import numpy as np
import pytest

from gnnbench.graph import row_sums


def test_a_read_past_a_fenced_array_is_fatal():
    code = (
        "import ctypes, numpy, tests.fence as f; a = f.fenced(numpy.ones(5, 'f4'));"
        "ctypes.string_at(a.ctypes.data, 20); print('inside', flush=True); ctypes.string_at(a.ctypes.data, 21)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, -done.returncode in (signal.SIGSEGV, signal.SIGBUS)) == ("inside\n", True)


def test_numba_checks_bounds_under_test():
    with pytest.raises(IndexError):
        row_sums(np.array([0, 3]), np.ones(2, np.float32))
