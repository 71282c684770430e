"""Say what an analysis's folds keep apart, for its history."""

import numpy as np

from mvpa.subject.objects import Array
from mvpa.validation.problem import Problem

#: The start of the line.
FOLDS = "Folds: "


def fold_words(problem: Problem) -> str:
    """Return a line that is read from the folds themselves, however they were made."""
    splits, design = problem.splits, problem.design

    def apart(groups: Array | None) -> bool:
        if groups is None:
            return False
        codes = np.unique(groups, return_inverse=True)[1]
        for fit, held in splits:
            tested = np.zeros(codes.max() + 1, dtype=bool)
            tested[codes[held]] = groups[held] >= 0
            if tested[codes[fit]].any():
                return False
        return True

    count, runs = f"{len(splits):,} fold{'s' * (len(splits) > 1)}", design.runs
    kept = [name for name, groups in (("run", runs), ("stimulus", design.items)) if apart(groups)]
    if kept == ["run"] and len(splits) == len(np.unique(runs)):
        alone = (len(f) + len(h) == len(runs) and not np.ptp(runs[h]) for f, h in splits)
        if all(alone):
            return f"{FOLDS}{count}, each leaving one run out."
    if not kept:
        return f"{FOLDS}{count}, with training and test samples from the same runs."
    return f"{FOLDS}{count}, none of which trained on a {' or '.join(kept)} that it tested."
