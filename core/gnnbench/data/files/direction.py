"""Whether the edges of a table have a direction, and why."""

import numpy as np

from gnnbench.data.direction import orient, pack_pairs
from gnnbench.data.files import names
from gnnbench.data.files.frames import Frame
from gnnbench.data.files.keys import GIVEN
from gnnbench.dataset import Dataset, Table


def settle_direction(
    frame: Frame, edge_index: np.ndarray, given: bool | None, declared: bool | None, bipartite: bool
) -> tuple[np.ndarray, bool, str]:
    """The edges that remain, with their direction and its reason. An undirected edge remains once."""
    directed, reason = (given, GIVEN) if given is not None else _declared(frame, declared, bipartite)
    if directed:
        return edge_index, True, reason
    count = edge_index.shape[1]
    # The rows' positions ride along as ids, to tell which of them remain.
    edges = Table(count, columns=frame.columns, ids=np.arange(count, dtype=np.int32))
    listed = Dataset("", edge_index, True, Table(0), edges, count)
    folded = orient(listed, directed)
    if directed is None and not folded.directed:
        reason = "each edge is listed both ways"
    elif directed is None:
        directed, reason = _likely(frame, edge_index)
        folded = orient(listed, directed)
    if folded.edges.rows < count and folded.edges.ids is not None:
        frame.keep(folded.edges.ids)
        frame.notes.append(
            f"{frame.keyed.sheet.file}: {count - folded.edges.rows:,} rows give an undirected edge again, "
            "the other way round. Each such edge is kept once."
        )
    return folded.edge_index, folded.directed, reason


def _declared(frame: Frame, declared: bool | None, bipartite: bool) -> tuple[bool | None, str]:
    if declared is not None:
        return declared, "the file says so"
    for name, column in frame.columns.items():
        kinds = {text.lower() for text in column.categories or ()}
        if names.same(name, "type") and kinds in ({"directed"}, {"undirected"}):
            return kinds == {"directed"}, f'the column "{name}" says so'
    if bipartite:
        return False, "edges join two kinds of node"
    return None, ""


def _likely(frame: Frame, edge_index: np.ndarray) -> tuple[bool, str]:
    keyed = frame.keyed
    source, target = keyed.column("source") or "", keyed.column("target") or ""
    if keyed.sheet.named and names.are_twins(source, target):
        return False, f'"{source}" and "{target}" name no direction'
    if names.are_kinds(source, target):
        return False, "edges join two kinds of node"
    if keyed.sheet.named and (names.end_score(source, "source") or names.end_score(target, "target")):
        return True, f'edges run from "{source}" to "{target}"'
    keys = pack_pairs(*edge_index)
    step = len(keys) // 100_000 + 1
    back = pack_pairs(*edge_index[::-1, ::step])[edge_index[0, ::step] != edge_index[1, ::step]]
    if (keys[np.searchsorted(keys, back).clip(max=len(keys) - 1)] == back).any():
        return True, "some edges are answered by one in the other direction, and others are not"
    return False, "no pair is listed both ways, and nothing names a direction"
