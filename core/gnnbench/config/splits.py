"""The `[split]` section: which examples train, validate and test."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from gnnbench.config.section import Section

Share = Annotated[float, Field(gt=0, lt=1)]


class _Split(Section):
    setting: Literal["transductive", "inductive"] = "transductive"
    """Transductive splits the labels of one graph. Inductive also cuts the edges between the splits."""


class _ByRatios(_Split):
    ratios: tuple[Share, Share, Share] = (0.6, 0.2, 0.2)
    """Shares of training, validation and test."""

    @field_validator("ratios")
    @classmethod
    def _add_up(cls, ratios: tuple[float, float, float]) -> tuple[float, float, float]:
        if abs(sum(ratios) - 1) > 0.011:
            raise ValueError(f"must add up to 1, not {sum(ratios):g}")
        return ratios


class FixedSplit(_ByRatios):
    """The dataset's own split; if it has none, one drawn once for all seeds."""

    kind: Literal["fixed"] = "fixed"
    index: Annotated[int, Field(ge=0)] | Literal["all"] = "all"
    """Which of several published splits to use, counted from 0, or "all"."""


class RandomSplit(_ByRatios):
    """Drawn anew for each seed."""

    kind: Literal["random"] = "random"


class KFoldSplit(_Split):
    """Stratified folds, each the test set once, with validation drawn from the rest."""

    kind: Literal["kfold"] = "kfold"
    folds: int = Field(10, ge=2, le=100)
    """Number of folds."""
    validation: Share = 0.1
    """Share of the other folds that validates."""


class TimeSplit(_ByRatios):
    """Train on the earliest, test on the latest; training sees no later edge."""

    kind: Literal["time"] = "time"


class ScaffoldSplit(_ByRatios):
    """Molecules with the same Bemis-Murcko scaffold stay together; the commonest scaffolds train."""

    kind: Literal["scaffold"] = "scaffold"


Split = FixedSplit | RandomSplit | KFoldSplit | TimeSplit | ScaffoldSplit
