"""The role of each column that is no key, from its name and its cells, and the reason for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gnnbench.config.facts import Level
from gnnbench.config.tasks import STRUCTURAL_LABELS
from gnnbench.data.files import names
from gnnbench.data.files.columns import MAX_DISTINCT, is_filled, take
from gnnbench.data.files.frames import Frame
from gnnbench.data.files.giveaway import gives_away
from gnnbench.data.files.keys import ASKED, GIVEN, Choice
from gnnbench.data.files.splits import is_split
from gnnbench.dataset import Column
from gnnbench.errors import InputError, suggest

MOST_CATEGORIES = 1000
FLAG = "one of many columns of 0 and 1, kept as a sparse matrix"
_FEWEST_FLAGS = 64
_FEATURES = ("number", "category")
_UNIX_TIMES = ((3e8, 4.2e9), (3e11, 4.2e12), (3e14, 4.2e15))
_SAMPLE = 200_000


@dataclass(frozen=True, eq=False)
class Ties:
    """How the rows of the three levels belong together."""

    edge_index: np.ndarray
    graph_of_node: np.ndarray | None = None

    def graph_of(self, level: Level) -> np.ndarray | None:
        if self.graph_of_node is None or level == "graph":
            return None
        return self.graph_of_node if level == "node" else self.graph_of_node[self.edge_index[0]]


def decide_roles(frames: Mapping[Level, Frame], ties: Ties, labels: Sequence[str]) -> list[str]:
    """Give each free column a role. Returns what only the user can settle."""
    _require_labels(frames, labels)
    _drop_namesakes(frames)
    for frame in frames.values():
        for name in frame.keyed.free:
            frame.keyed.choose(name, *_by_cells(frame, name))
        _keep_one(frame, "time")
        _keep_one(frame, "weight")
        _mark_flags(frame)
    questions = [] if any(with_role(frame, "label") for frame in frames.values()) else _find_label(frames)
    for level, frame in frames.items():
        for name in with_role(frame, *_FEATURES, "weight"):
            if level == "graph":
                frame.keyed.choose(name, "ignored", "a model reads a graph's nodes and edges alone")
                continue
            _check_feature(frames, frame, name, ties)
    for frame in frames.values():
        used = (name for name in frame.spelled if frame.keyed.choices[name].role != "ignored")
        questions += [doubt for name in used if (doubt := frame.spelled[name].doubt)]
    return questions


def with_role(frame: Frame, *roles: str) -> list[str]:
    return sorted(
        (name for name, choice in frame.keyed.choices.items() if choice.role in roles), key=str.casefold
    )


def label_candidates(frame: Frame) -> list[str]:
    return [
        name for name in with_role(frame, *_FEATURES, "weight") if frame.keyed.choices[name].reason != FLAG
    ]


def distinct_values(column: Column) -> tuple[np.ndarray, int]:
    """Among an even sample of the filled cells, and the size of that sample."""
    values = column.values[is_filled(column)]
    values = values[:: len(values) // _SAMPLE + 1]
    return np.unique(values), len(values)


def is_class_like(column: Column) -> bool:
    values, filled = distinct_values(column)
    whole = bool((values == np.round(values)).all())
    return column.categories is not None or (
        whole and (len(values) <= 2 or (values[0] >= 0 and len(values) <= min(100, filled / 4)))
    )


def per_graph(column: Column, owner: np.ndarray, graphs: int) -> Column | None:
    """The column with one row for each graph, if no graph holds two values of it."""
    rows = np.flatnonzero(is_filled(column))
    first = np.full(graphs, -1)
    first[owner[rows]] = rows
    if len(rows) <= graphs or (column.values[rows] != column.values[first[owner[rows]]]).any():
        return None
    return take({"": column}, first)[""]


def _require_labels(frames: Mapping[Level, Frame], labels: Sequence[str]) -> None:
    found = {names.fold(name) for frame in frames.values() for name in with_role(frame, "label")}
    columns = [name for frame in frames.values() for name in frame.keyed.sheet.columns]
    files = " or ".join(dict.fromkeys(frame.keyed.sheet.file for frame in frames.values()))
    for label in labels:
        if names.fold(label) in (*found, *STRUCTURAL_LABELS):
            continue
        if any(names.same(label, name) for name in columns):
            raise InputError(
                f'"{label}" ties the rows of {files} together, so it cannot be the label. Choose another column.'
            )
        raise InputError(f'{files} has no column "{label}". {suggest(label, columns)}')
    for frame in frames.values():
        for name in with_role(frame, "label", "category"):
            if name not in frame.columns:
                raise InputError(
                    f'{frame.keyed.sheet.file}: "{name}" holds more than {MAX_DISTINCT:,} different texts, '
                    'too many for classes or categories. Give it the role "ignored".'
                )


def _drop_namesakes(frames: Mapping[Level, Frame]) -> None:
    """Gephi has a `Label` of names or blanks in each table: one of them is not the label that was asked for."""
    asked = [
        (frame, name, _by_cells(frame, name))
        for frame in frames.values()
        for name in with_role(frame, "label")
        if frame.keyed.choices[name].reason == ASKED
    ]
    usable = {names.fold(name) for _, name, choice in asked if choice.role != "ignored"}
    for frame, name, choice in asked:
        if choice.role == "ignored" and names.fold(name) in usable:
            frame.keyed.choose(name, *choice)


def _by_cells(frame: Frame, name: str) -> Choice:
    if (column := frame.columns.get(name)) is None:
        return Choice("ignored", "too many different texts")
    values, filled = distinct_values(column)
    if not filled:
        return Choice("ignored", "empty")
    if is_split(name, column):
        return Choice("split", "says which rows train, validate and test")
    if len(values) == 1 and (filled < 20 or is_filled(column)[frame.file_rows >= 0].all()):
        return Choice("ignored", "holds one value")
    if frame.spelled[name].kind == "date":
        return Choice("time", "holds dates")
    if names.is_id(name) and not (names.is_code(name.rpartition("_")[0]) or "class" in names.words(name)):
        return Choice("ignored", "an id, by its name")
    if column.categories is None:
        return _number_role(frame, name, values, filled)
    if names.label_score(name) < 3 and names.is_free_text(name) and 10 * len(values) > filled:
        return Choice("ignored", "names or free text")
    if 2 * len(values) > filled + 1 or len(column.categories) > MOST_CATEGORIES:
        return Choice("ignored", f"names or free text: {len(column.categories):,} different values")
    return Choice(
        "category",
        f"text with {len(column.categories):,} different values" if len(values) > 1 else "filled or blank",
    )


def _number_role(frame: Frame, name: str, values: np.ndarray, filled: int) -> Choice:
    whole = bool((values == np.round(values)).all())
    unix = any(low < values[0] and values[-1] < high for low, high in _UNIX_TIMES)
    on_edges, named = frame.keyed.level == "edge", frame.keyed.sheet.named
    if names.time_score(name) + unix >= 2:
        return Choice("time", "by its name")
    if unix and on_edges and not named:
        return Choice("time", "holds Unix times")
    if on_edges and names.is_weight(name):
        return (
            Choice("weight", "by its name")
            if values[0] >= 0
            else Choice("number", "negative, so it cannot weigh messages")
        )
    if whole and len(values) == filled >= 8:
        column = frame.columns[name].values
        if (
            np.nanmin(column) in (0, 1)
            and np.nanmax(column) - np.nanmin(column) + 1 == np.isfinite(column).sum()
        ):
            return Choice("ignored", "counts the rows")
        if (
            values[0] >= 1e9
            and not names.label_score(name)
            and len(str(int(values[0]))) == len(str(int(values[-1])))
        ):
            return Choice("ignored", "long numbers that all differ, like ids")
    if whole and names.is_code(name.removesuffix("_id")) and len(values) > 2:
        return Choice("category", "numbers that stand for kinds, by its name")
    return Choice("number", f"numbers from {values[0]:.6g} to {values[-1]:.6g}")


def _keep_one(frame: Frame, role: str) -> None:
    """A table has one time and one weight: the user's, else the best named and fullest."""

    def rank(name: str) -> tuple[bool, int, int]:
        given = frame.keyed.choices[name].reason == GIVEN
        return given, names.time_score(name), int(is_filled(frame.columns[name]).sum())

    kept, *others = sorted(with_role(frame, role), key=rank, reverse=True) or [""]
    for name in others:
        frame.keyed.choose(name, "ignored", f'"{kept}" is the {role}')


def _mark_flags(frame: Frame) -> None:
    """A bag of words. Its constant columns belong to it too, so that another file gives the same matrix."""
    flags = [
        name
        for name, column in frame.columns.items()
        if frame.keyed.choices[name].reason != GIVEN
        and frame.keyed.choices[name].role in ("number", "ignored")
        and column.categories is None
        and not names.label_score(name)
        and ((column.values == 0) | (column.values == 1) | (frame.file_rows < 0)).all()
    ]
    if len(flags) >= _FEWEST_FLAGS and frame.keyed.level == "node":
        for name in flags:
            frame.keyed.choose(name, "number", FLAG)


def _find_label(frames: Mapping[Level, Frame]) -> list[str]:
    levels: tuple[Level, ...] = ("graph", "node", "edge")
    ranked = [
        ((names.label_score(name), -levels.index(level), _has_two_classes(frame.columns[name])), frame, name)
        for level, frame in frames.items()
        for name in label_candidates(frame)
        if frame.keyed.choices[name].reason != GIVEN
    ]
    top = max((rank for rank, _, _ in ranked), default=(0,))
    if top[0]:
        best = [(frame, name) for rank, frame, name in ranked if rank == top]
        if len(best) > 1:
            return [_which_label(best[0][0], [name for _, name in best])]
        best[0][0].keyed.choose(best[0][1], "label", "by its name")
        return []
    frame = frames.get("graph") or frames.get("node")
    found = [name for _, own, name in ranked if own is frame]
    if frame is None or not found or len(found) < len(label_candidates(frame)):
        return []
    whole = frame.keyed.level == "graph"
    if len(found) == 1 and (whole or is_class_like(frame.columns[found[0]])):
        frame.keyed.choose(found[0], "label", "the only column that can be one")
    elif "value" in found and frame.keyed.sheet.file.lower().endswith(".gml"):
        frame.keyed.choose("value", "label", "where GML files keep a node's class")
    elif whole and all(_has_two_classes(frame.columns[name]) for name in found):
        for name in found:
            frame.keyed.choose(name, "label", "one of several columns with two classes")
    elif whole:
        return [_which_label(frame, found)]
    elif not frame.keyed.sheet.named and with_role(frame, "category") == list(frame.keyed.sheet.columns)[-1:]:
        frame.keyed.choose(with_role(frame, "category")[0], "label", "the only text, after the features")
    return []


def _has_two_classes(column: Column) -> bool:
    return len(distinct_values(column)[0]) == 2 and is_class_like(column)


def _which_label(frame: Frame, candidates: Sequence[str]) -> str:
    listed = ", ".join(candidates[:20]) + (", …" if len(candidates) > 20 else "")
    return (
        f"{frame.keyed.sheet.file}: the label could be any of {listed}. "
        "Say which with --label of `gnnbench new`, or with task.label."
    )


def _check_feature(frames: Mapping[Level, Frame], frame: Frame, name: str, ties: Ties) -> None:
    choice, reason = frame.keyed.choices[name], None
    for other in frames.values():
        for label in with_role(other, "label"):
            pairs = _lined_up(
                frame.columns[name], frame.keyed.level, other.columns[label], other.keyed.level, ties
            )
            found = (gives_away(*pair, strict=choice.reason == FLAG) for pair in pairs)
            if why := next(filter(None, found), None):
                reason = f'it gives "{label}" away, as {why}'
            elif not reason and choice.reason != GIVEN and names.is_other_label(name, label):
                reason = "it is named like a label"
    if choice.reason == GIVEN:
        if reason:
            frame.notes.append(f'"{name}" is a feature, as you set it, although {reason}.')
    elif reason:
        frame.keyed.choose(name, "ignored", reason)
        frame.notes.append(f'"{name}" is not a feature: {reason}.')


def _lined_up(
    column: Column, level: Level, label: Column, label_level: Level, ties: Ties
) -> Iterator[tuple[Column, Column]]:
    """The two side by side, with each node or graph once: its many rows would always agree with each other."""
    owner, label_owner = ties.graph_of(level), ties.graph_of(label_level)
    if ties.graph_of_node is not None:
        graphs = len(label.values) if label_owner is None else int(ties.graph_of_node[-1]) + 1
        of_graphs = label if label_owner is None else per_graph(label, label_owner, graphs)
        if of_graphs is not None:
            own = column if owner is None else per_graph(column, owner, graphs)
            yield from [(own, of_graphs)] if own is not None and len(own.values) == graphs else []
            return
    if level == label_level:
        yield column, label
    elif {level, label_level} == {"node", "edge"}:
        step = ties.edge_index.shape[1] // _SAMPLE + 1
        for end in ties.edge_index[:, ::step]:
            nodes, edges = np.unique(end, return_index=True)
            rows = {"node": nodes, "edge": edges * step}
            yield take({"": column}, rows[level])[""], take({"": label}, rows[label_level])[""]
