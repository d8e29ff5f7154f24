"""The Triton form of the loops that cuBLAS does not cover. Each has the arguments of its numba twin."""
