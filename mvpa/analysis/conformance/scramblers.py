"""What every scrambler must do."""

from collections.abc import Iterator

import numpy as np

from mvpa.analysis.conformance.trial import (
    STANDARD_ERRORS,
    Trial,
    correlation,
    guarded,
    repeats,
)
from mvpa.plugin.contracts import Scrambler
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array

_DRAWS = 60
#: Runs keep their means under most scrambles, which leaves a little correlation with the truth.
_MOST_CORRELATION = 0.25


def check_scrambler(scrambler: Scrambler, trial: Trial) -> Iterator[str]:
    """Yield the name of each check as the scrambler passes it."""
    targets, design = trial.problem.true_regressors, trial.problem.design
    one_stratum = np.zeros(len(targets), dtype=int)
    selectors = {"tasks": one_stratum, "cells": one_stratum, **design.selectors}

    def scramble(seed: int) -> Array:
        given = targets, selectors, np.random.default_rng(seed)
        new = np.asarray(
            guarded(scrambler, "scramble", scrambler.scramble, *given, **scrambler.settings)
        )
        if new.shape != targets.shape or new.dtype.kind not in "biuf" or not np.isfinite(new).all():
            raise scrambler.fault(f"must return finite targets shaped {targets.shape}.")
        if design.codes is not None and not np.array_equal(new, one_hot(new.argmax(1), len(new.T))):
            raise scrambler.fault("must give each sample exactly one category.")
        return new

    drawn = np.array([scramble(seed) for seed in range(_DRAWS)], dtype=np.float64)
    yield from ("shapes", "inputs untouched")
    repeats(scrambler, drawn[0], scramble(0))
    if (drawn == drawn[0]).all():
        raise scrambler.fault("gives one answer whatever its generator draws.")
    yield "determinism"
    left = np.mean([correlation(new, targets) for new in drawn])
    if abs(left) > _MOST_CORRELATION:
        raise scrambler.fault(
            f"is not at chance: scrambles correlate with the truth at {left:.2f}."
        )
    yield "chance on noise"
    if scrambler.plan is not None:
        shuffle = guarded(
            scrambler, "plan", scrambler.plan, targets, selectors, **scrambler.settings
        )
        orders, again = (
            np.asarray(scrambler.call(shuffle.draw, np.random.default_rng(0), _DRAWS)) for _ in "12"
        )
        repeats(scrambler, orders, again)
        valid = orders.dtype.kind in "iu" and np.isin(orders, np.arange(len(targets))).all()
        planned = targets[orders] if shuffle.reorders and valid else orders
        if planned.shape != drawn.shape or (shuffle.reorders and not valid):
            what = "positions" if shuffle.reorders else "targets"
            raise scrambler.fault(f"declares a plan, which must draw n × samples {what}.")
        # The two may use their generators differently, so they can agree only in distribution.
        ours, theirs = (_traits(each, design.runs) for each in (drawn, planned))
        error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / _DRAWS)
        if (np.abs(ours.mean(0) - theirs.mean(0)) > STANDARD_ERRORS * error + 1e-6).any():
            raise scrambler.fault("declares a plan, whose draws are unlike those of scramble.")
        yield "plan"


def _traits(scrambles: Array, runs: Array) -> Array:
    """Describe each scramble by its roughness in time, and by how its runs differ."""
    flat = scrambles.reshape(*scrambles.shape[:2], -1).astype(np.float64)
    means = np.array([flat[:, runs == run].mean(axis=1) for run in np.unique(runs)])
    rough = np.abs(np.diff(flat, axis=1)).mean(axis=(1, 2))
    traits = np.column_stack([rough, means.std(axis=0).mean(axis=1)])
    return np.asarray(traits / float(flat.std() or 1))
