"""A dataset as plain values, under the user's ids."""

import numpy as np


def ids(table):
    return [name.decode() for name in table.ids]


def pairs(dataset):
    names = ids(dataset.nodes)
    return [(names[source], names[target]) for source, target in dataset.edge_index.T]


def cells(column):
    if column.categories is None:
        return [None if np.isnan(value) else value for value in column.values.tolist()]
    return [column.categories[code] if code >= 0 else None for code in column.values]


def roles(table):
    return {name: column.role for name, column in table.columns.items()}


def meaning(dataset):
    used = [
        [(name.lower(), c.role, cells(c)) for name, c in table.columns.items() if c.role != "ignored"]
        for table in (dataset.nodes, dataset.edges)
    ]
    return ids(dataset.nodes), pairs(dataset), dataset.directed, used


def csv(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)
