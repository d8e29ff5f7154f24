"""Columns that say which rows train, validate and test: by a word in each row, or as three masks."""

from collections.abc import Mapping

import numpy as np

from gnnbench.data.files import names
from gnnbench.data.files.columns import is_filled
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL, Column
from gnnbench.errors import InputError

_SIDES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(("none", "unused", "unlabeled", "unlabelled", "na"), UNUSED),
}
_NAMES = {"split", "set", "subset", "partition"}


def is_split(name: str, column: Column) -> bool:
    if _mask_side(name, column) is not None:
        return True
    sides = [_SIDES.get(text.lower()) for text in column.categories or ()]
    if names.fold(name) == "split":
        return True
    if None in sides or TRAIN not in sides or len(sides) < 2:
        return False
    commonest = np.bincount(column.values[is_filled(column)]).argmax()
    return sides[commonest] == TRAIN or bool(_NAMES & set(names.words(name)))


def split_codes(file: str, columns: Mapping[str, Column]) -> np.ndarray | None:
    """int8 [splits, rows]: one split for each column of words, and one for all the masks."""
    splits, masked = [], None
    for name, column in columns.items():
        codes, texts = column.as_categories()
        if (side := _mask_side(name, column)) is not None:
            chosen = np.array([*(text in ("1", "true", "yes") for text in texts), False])[codes]
            masked = np.full(len(codes), UNUSED, np.int8) if masked is None else masked
            if (masked[chosen] != UNUSED).any():
                raise InputError(
                    f'{file}: "{name}" marks rows that another mask has. That would leak labels: keep them apart.'
                )
            masked[chosen] = side
        elif unknown := [text for text in texts if text.lower() not in _SIDES]:
            raise InputError(
                f'{file}: the split column "{name}" holds "{unknown[0]}". Write train, val or test in it, '
                'or give it the role "ignored".'
            )
        else:
            splits.append(np.array([*(_SIDES[text.lower()] for text in texts), UNUSED], np.int8)[codes])
    splits += [] if masked is None else [masked]
    return np.stack(splits) if splits else None


def _mask_side(name: str, column: Column) -> int | None:
    words = set(names.words(name)) - {"mask", "is", "in"}
    if len(words) != 1 or not words <= _SIDES.keys():
        return None
    return (
        _SIDES[words.pop()]
        if set(column.as_categories()[1]) <= {"0", "1", "true", "false", "yes", "no"}
        else None
    )
