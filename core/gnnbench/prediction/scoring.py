"""The scores of the predicted rows that have labels."""

import numpy as np

from gnnbench.config.tasks import RANKING_METRICS, LinkTask
from gnnbench.dataset import TEST, TRAIN, VAL
from gnnbench.examples import PARTS
from gnnbench.prediction.conform import UNKNOWN_CLASS
from gnnbench.prediction.ids import positions
from gnnbench.prediction.rows import Rows
from gnnbench.prediction.subject import Subject
from gnnbench.runs.events import Scores
from gnnbench.tasks import metrics
from gnnbench.training import stored


def score_rows(
    subject: Subject, rows: Rows, raw: np.ndarray, outputs: np.ndarray, *, given: bool
) -> tuple[dict[str, Scores], tuple[str, ...]]:
    """The run's test rows, or else all rows with a label. Also returns notes on how to read the scores."""
    trained, target, labels, notes = subject.trained, subject.trained.target, rows.labels, []
    if target.classes and (unknown := np.count_nonzero(labels == UNKNOWN_CLASS)):
        wrong = target.kind == "multiclass"
        notes.append(
            f"{unknown:,} labels are of a class that the model does not know: they "
            + ("count as mistakes." if wrong else "are not scored.")
        )
        labels = labels if wrong else np.where(labels == UNKNOWN_CLASS, np.nan, labels)
    labelled = ~np.isnan(labels).all(1) & ~np.isnan(raw[:, 0])
    shape: tuple[int, ...] = (-1,)
    if subject.parts and not given:
        groups, shape = {"test": rows.split == TEST}, subject.parts[TEST].negatives.shape[:-1]
    else:
        seen = np.isin(rows.split, (TRAIN, VAL)) if given else _seen_ids(subject, len(labels))
        groups = {"new": labelled}
        if count := np.count_nonzero(seen & labelled):
            groups["unseen"] = labelled & ~seen
            notes.append(
                f"{count:,} of the {np.count_nonzero(labelled):,} scored rows have the ids of rows that the run "
                'trained or validated on. If they are the same rows, only the "unseen" score is a fair one.'
            )

    def score(chosen: np.ndarray) -> Scores:
        names, own, truth = metrics.metric_names(target.kind), raw[chosen], labels[chosen]
        found = metrics.scores(names, target.kind, outputs[chosen], truth, trained.threshold, own)
        if isinstance(task := trained.config.task, LinkTask):
            links, others = (own[truth[:, 0] == side, 0] for side in (1, 0))
            for name in RANKING_METRICS:
                both = len(links) and len(others)
                found[name] = (
                    metrics.ranking(name, links, others.reshape(shape), task.hits_k) if both else None
                )
        return found

    return {group: score(chosen) for group, chosen in groups.items() if chosen.any()}, tuple(notes)


def _seen_ids(subject: Subject, rows: int) -> np.ndarray:
    """Marks the rows of new data whose own id was in the run's training or validation set."""
    trained, level = subject.trained, subject.experiment.examples.level
    ids = subject.experiment.source.table(level).ids
    if ids is None or level != trained.config.task.kind or not trained.outline.tables[level].has_ids:
        return np.zeros(rows, bool)
    known, split = stored.load_ids(trained.folder, level), stored.load_split(trained.folder, trained.repeat)
    return positions(ids, known[np.concatenate([split[name].numpy() for name in PARTS[:TEST]])]) >= 0
