"""Dealing units (nodes, edges, pairs or graphs) out to training, validation and test."""

from dataclasses import dataclass

import numpy as np

from gnnbench.config.splits import FixedSplit, KFoldSplit, RandomSplit, ScaffoldSplit, Split, TimeSplit
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL
from gnnbench.examples import random_stream


@dataclass(frozen=True, eq=False)
class Units:
    """The things to deal out. Each array has one entry for each of them."""

    usable: np.ndarray
    strata: np.ndarray | None = None
    time: np.ndarray | None = None
    scaffold: np.ndarray | None = None
    published: np.ndarray | None = None
    """[splits, units]"""


def folds(split: Split, published: int) -> list[int]:
    """The folds or published splits that each seed trains on."""
    match split:
        case KFoldSplit():
            return list(range(split.folds))
        case FixedSplit():
            return list(range(max(published, 1))) if split.index == "all" else [split.index]
    return [0]


def assign(split: Split, units: Units, seed: int, fold: int) -> np.ndarray:
    """int8 [units] of TRAIN, VAL, TEST or UNUSED. Only k-fold's stratification looks at labels."""
    usable = units.usable
    if isinstance(split, TimeSplit) and units.time is not None:
        usable = usable & ~np.isnan(units.time)
    chosen = np.flatnonzero(usable)
    sides = np.full(len(usable), UNUSED, np.int8)
    if len(chosen) < 3:
        return sides
    match split:
        case FixedSplit() if units.published is not None:
            sides[chosen] = _completed(units.published[fold, chosen], split.ratios)
        case FixedSplit():
            sides[chosen] = random_stream("fixed split").permutation(_in_order(len(chosen), split.ratios))
        case RandomSplit():
            sides[chosen] = random_stream("random split", seed).permutation(
                _in_order(len(chosen), split.ratios)
            )
        case KFoldSplit():
            strata = np.zeros(len(chosen)) if units.strata is None else units.strata[chosen]
            sides[chosen] = _fold(strata, split, fold)
        case TimeSplit() if units.time is not None:
            sides[chosen] = _by_time(units.time[chosen], split.ratios)
        case ScaffoldSplit() if units.scaffold is not None:
            sides[chosen] = _by_scaffold(units.scaffold[chosen], split.ratios)
    return sides


def _sizes(count: int, ratios: tuple[float, ...]) -> list[int]:
    """Sizes near the ratios, none of them 0."""
    val, test = (max(round(count * ratio / sum(ratios)), 1) for ratio in ratios[1:])
    val = min(val, count - 2)
    test = min(test, count - 1 - val)
    return [count - val - test, val, test]


def _in_order(count: int, ratios: tuple[float, ...]) -> np.ndarray:
    return np.repeat([TRAIN, VAL, TEST], _sizes(count, ratios))


def _completed(sides: np.ndarray, ratios: tuple[float, ...]) -> np.ndarray:
    """A published split that lacks validation or test gives up some training examples for it."""
    for side in (TEST, VAL):
        training = np.flatnonzero(sides == TRAIN)
        if len(training) > 1 and not (sides == side).any():
            count = max(int(len(training) * ratios[side] / (ratios[TRAIN] + ratios[side])), 1)
            sides[random_stream("completed split", side).permutation(training)[:count]] = side
    return sides


def _fold(strata: np.ndarray, split: KFoldSplit, fold: int) -> np.ndarray:
    """Deal each class round the folds like cards. The folds are the same for every seed."""
    dealt = np.lexsort((random_stream("folds").random(len(strata)), strata))
    sides = np.full(len(strata), TRAIN)
    sides[dealt[fold :: split.folds]] = TEST
    rest = np.flatnonzero(sides == TRAIN)
    rest = rest[np.lexsort((random_stream("inner split", fold).random(len(rest)), strata[rest]))]
    count = max(round(len(rest) * split.validation), 1)
    sides[rest[((np.arange(count) + 0.5) * len(rest) / count).astype(int)]] = VAL
    return sides


def _by_time(time: np.ndarray, ratios: tuple[float, ...]) -> np.ndarray:
    """Cut between distinct times, as near to the ratios as leaves each side at least one of them."""
    _, moment, counts = np.unique(time, return_inverse=True, return_counts=True)
    passed, wanted = np.cumsum(counts), np.cumsum(_sizes(len(time), ratios))
    first = min(np.abs(passed - wanted[0]).argmin(), len(counts) - 3)
    second = np.clip(np.abs(passed - wanted[1]).argmin(), first + 1, len(counts) - 2)
    return (moment > first).astype(int) + (moment > second)


def _by_scaffold(scaffold: np.ndarray, ratios: tuple[float, ...]) -> np.ndarray:
    """MoleculeNet's deterministic variant: largest scaffold first, each into the first side with room for it."""
    _, first_row, group, counts = np.unique(
        scaffold, return_index=True, return_inverse=True, return_counts=True
    )
    room = np.cumsum(ratios) / sum(ratios) * len(scaffold) + 1e-6
    side_of, train, val = np.empty(len(counts), int), 0, 0
    for chosen in np.lexsort((-first_row, -counts)):
        size = counts[chosen]
        if train + size <= room[TRAIN]:
            side_of[chosen], train = TRAIN, train + size
        elif train + val + size <= room[VAL]:
            side_of[chosen], val = VAL, val + size
        else:
            side_of[chosen] = TEST
    return side_of[group]
