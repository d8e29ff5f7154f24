"""A dataset's arrays in the forms that other libraries give them, for comparison."""

import numpy as np
from scipy import sparse


def both_ways(dataset):
    edges = dataset.edge_index
    return edges if dataset.directed else np.concatenate([edges, edges[::-1, edges[0] != edges[1]]], 1)


def sorted_edges(edges):
    return edges[:, np.lexsort(edges)]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix
