"""The one place that imports numba, and the threads that its functions run on.

Compiled functions are serial and release the GIL, and we spread them over our own threads: numba's pool
fights torch's and is not fork-safe. numba checks no bounds, so arrays are validated before they get here.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from gnnbench.paths import kernels_dir

# The package folder may be read-only, and numba reads this when it is imported.
os.environ.setdefault("NUMBA_CACHE_DIR", str(kernels_dir()))

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    """numba's own loads the whole compiler before it looks, which costs each run 0.3 s and 25 MB."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def c_function(function: Callable[..., None], *arguments: Any, **options: Any) -> CFunc:
    """Compiled now, or read from disk. It has an `address`, which is good while the result lives."""
    compiled = CFunc(function, (arguments, numba.types.void), locals={}, options=options)
    compiled._cache = _Cache(function)
    compiled.compile()
    return compiled


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and keep the machine code on disk. Sums may be reordered; NaN still spreads."""
    flags = {"reassoc", "contract", "nsz", "arcp"}
    compiled = numba.njit(nogil=True, fastmath=flags, error_model="numpy")(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


@kernel
def random_bits(key: int, counter: int) -> np.uint64:
    """64 random bits that depend on (key, counter) alone: SplitMix64's output function."""
    z = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def random_below(key: int, counter: int, bound: int) -> np.int64:
    """A uniform integer in [0, bound), for a bound below 2³²."""
    return np.int64(((random_bits(key, counter) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))
