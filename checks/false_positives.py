"""Measure the default permutation test on noise: ``python -m checks.false_positives [N]``.

Each design has the nuisance that defeats the obvious test of it, and a `signal` that can be
planted. The check fails if more than 6.2% of N noise data sets (2,000 by default) give p ≤ 0.05.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

import mvpa

VOXELS, PERMUTATIONS, LIMIT = 50, 99, 0.062


def autoregressive(rng, n, columns=VOXELS, rho=0.5):
    white = rng.standard_normal((n + 30, columns))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], white, axis=0)[30:]


def effects(rng, codes):
    return rng.standard_normal((codes.max() + 1, VOXELS))[codes]


def orders(rng, n_runs, n_blocks, n_classes=2):
    return np.concatenate([rng.permutation(n_blocks) % n_classes for _ in range(n_runs)])


def blocks(rng, signal):
    """Blocks of volumes, undeclared, in autocorrelated noise."""
    labels = np.repeat(orders(rng, 6, 8), 6)
    pattern = autoregressive(rng, len(labels)) + signal * effects(rng, labels)
    return mvpa.Subject.from_arrays(pattern, labels=labels, runs=np.arange(288) // 48), {}


def unbalanced_blocks(rng, signal):
    """Blocks of unequal length, one class twice as common, with ANOVA selection in each fold."""
    lengths = rng.integers(3, 8, 36)
    labels, block = np.repeat(orders(rng, 4, 9, 3) % 2, lengths), np.repeat(range(36), lengths)
    pattern = autoregressive(rng, len(labels)) + signal * effects(rng, labels)
    subj = mvpa.Subject.from_arrays(pattern, labels=labels, runs=block // 9, blocks=block)
    return subj, {"model": mvpa.pipeline(mvpa.step("anova", k=10), "ridge"), "permutations": 19}


def rare_blocks(rng, signal):
    """Undeclared blocks back to back, of which ten in twelve have one class."""
    labels = np.repeat(np.maximum(orders(rng, 4, 12, 12) - 9, 0), 8)
    pattern = autoregressive(rng, len(labels)) + 2 * signal * effects(rng, labels)
    return mvpa.Subject.from_arrays(pattern, labels=labels, runs=np.arange(384) // 96), {}


def items(rng, signal, **options):
    """Stimuli that repeat in every run, each with a pattern of its own."""
    item = orders(rng, 4, 24, 24)
    pattern = rng.standard_normal((96, VOXELS)) + effects(rng, item)
    pattern += 2 * signal * effects(rng, item % 2)
    runs = np.arange(96) // 24
    return mvpa.Subject.from_arrays(pattern, labels=item % 2, runs=runs, items=item), options


def items_by_run(rng, signal):
    """The same, with folds that leave out only a run, so that test stimuli are trained on."""
    return items(rng, 1.5 * signal, folds="runs")


def shared_order(rng, signal):
    """One order in every run, and an effect of position in the run."""
    block = np.tile(np.repeat(np.arange(12), 4), 6)
    labels = orders(rng, 1, 12)[block]
    pattern = autoregressive(rng, 288) + 0.3 * effects(rng, block) + signal * effects(rng, labels)
    runs = np.arange(288) // 48
    return mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs, blocks=block), {}


def _continuous(rng, features, nuisance, signal, **design):
    pattern = nuisance + signal * features @ rng.standard_normal((features.shape[1], VOXELS))
    runs = np.arange(len(features)) // (len(features) // 4)
    subj = mvpa.Subject.from_arrays(pattern, regressors=features, runs=runs, **design)
    return subj, {"model": mvpa.model("ridge", alpha=100.0)}


def shared_stimulus(rng, signal):
    """One film in every run, which evokes a response that its features do not explain."""
    features = np.tile(autoregressive(rng, 100, 3, 0.8), (4, 1))
    nuisance = autoregressive(rng, 400) + np.tile(autoregressive(rng, 100, rho=0.8), (4, 1))
    return _continuous(rng, features, nuisance, 1.5 * signal)


def time_series(rng, signal):
    """Slow continuous regressors in slow noise, in runs of 120 samples."""
    features, noise = (
        np.vstack([autoregressive(rng, 120, columns, 0.8) for _ in range(4)])
        for columns in (3, VOXELS)
    )
    return _continuous(rng, features, noise, signal)


def one_recording(rng, signal):
    """The same in one unbroken recording of 240 samples, with contiguous folds."""
    features = autoregressive(rng, 240, 3, 0.8)
    pattern = autoregressive(rng, 240, rho=0.8) + signal * features @ rng.normal(size=(3, VOXELS))
    subj = mvpa.Subject.from_arrays(pattern, regressors=features)
    return subj, {
        "model": mvpa.model("ridge", alpha=100.0),
        "folds": mvpa.folds.contiguous(subj, 4),
    }


def short_runs(rng, signal, rho=0.95, **design):
    """Very slow regressors and noise, in runs of 60 samples."""
    features, noise = (
        np.vstack([autoregressive(rng, 60, columns, rho) for _ in range(4)])
        for columns in (3, VOXELS)
    )
    return _continuous(rng, features, noise, signal, **design)


def censored_runs(rng, signal):
    """Slow series in runs of 60, with a fifth of the samples censored."""
    return short_runs(rng, signal, 0.8, selectors={"censored": rng.random(240) < 0.2})


def cut_recording(rng, signal, rho=0.8):
    """One slow recording, cut into four runs."""
    features, noise = (autoregressive(rng, 240, columns, rho) for columns in (3, VOXELS))
    return _continuous(rng, features, noise, signal)


def short_film(rng, signal, rho=0.95, length=60):
    """One very slow film of 60 samples in every run."""
    features, evoked = (np.tile(autoregressive(rng, length, c, rho), (4, 1)) for c in (3, VOXELS))
    return _continuous(rng, features, evoked + autoregressive(rng, 4 * length), 2 * signal)


def partly_shared_stimulus(rng, signal):
    """Regressors that are half a film in every run, and half each run's own."""
    features, noise = (
        np.tile(autoregressive(rng, 60, columns), (4, 1)) + rng.standard_normal((240, columns))
        for columns in (3, VOXELS)
    )
    return _continuous(rng, features, noise, signal)


def partly_shared_order(rng, signal):
    """One order of trials, of which each run shuffles a third, and an effect of position."""
    labels = np.tile(orders(rng, 1, 30), (5, 1))
    for run in labels:
        some = rng.permutation(30)[:10]
        run[some] = rng.permutation(run[some])
    labels, (runs, place) = labels.ravel(), np.divmod(np.arange(150), 30)
    pattern = rng.standard_normal((150, VOXELS)) + 0.8 * effects(rng, place)
    pattern += 2 * signal * effects(rng, labels)
    return mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs, blocks=np.arange(150)), {}


def trials(rng, signal):
    """Continuous values for each trial, whose mean differs between runs as the pattern's does."""
    runs = np.arange(80) // 20
    features = rng.standard_normal((80, 3)) + rng.standard_normal((4, 3))[runs]
    noise = rng.standard_normal((80, VOXELS)) + 0.3 * effects(rng, runs)
    return _continuous(rng, features, noise, signal, blocks=np.arange(80))


def cross_decoding(rng, signal):
    """Two tasks that share runs and differ in their mean, each tested after the other."""
    tasks = np.tile(np.repeat([0, 1], 24), 4)
    labels = np.repeat(orders(rng, 8, 6), 4)
    pattern = autoregressive(rng, 192) + 0.3 * effects(rng, tasks) + signal * effects(rng, labels)
    subj = mvpa.Subject.from_arrays(
        pattern,
        labels=labels,
        runs=np.arange(192) // 48,
        blocks=np.arange(192) // 4,
        selectors={"task": tasks},
    )
    return subj, {"folds": mvpa.folds.across(subj, "task")}


def stratified_trials(rng, signal):
    """Trials in random order within one run, in folds that are balanced for the true labels."""
    labels = orders(rng, 1, 40)
    pattern = rng.standard_normal((40, VOXELS)) + 2 * signal * effects(rng, labels)
    subj = mvpa.Subject.from_arrays(pattern, labels=labels, blocks=np.arange(40))
    return subj, {"folds": mvpa.folds.k_fold(subj, 5)}


DESIGNS = [
    blocks,
    unbalanced_blocks,
    items,
    items_by_run,
    shared_order,
    shared_stimulus,
    time_series,
    trials,
    cross_decoding,
    stratified_trials,
    one_recording,
    short_runs,
    censored_runs,
    cut_recording,
    short_film,
    partly_shared_stimulus,
    partly_shared_order,
    rare_blocks,
]


def rejections(design, seeds, signal=0.0, **overrides):
    """Count the data sets with p ≤ 0.05. A refusal counts as an error, with or without signal."""
    count = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mvpa.AnalysisWarning)
        for seed in seeds:
            subj, options = design(np.random.default_rng([seed, DESIGNS.index(design)]), signal)
            options = {"permutations": PERMUTATIONS, **options, **overrides}
            try:
                count += mvpa.cross_validate(subj, seed=seed, n_jobs=1, **options).p <= 0.05
            except mvpa.InputError as error:
                print(f"{design.__name__}, seed {seed}: {error}", file=sys.stderr)
                count += not signal
    return count


def rate(design, n, signal=0.0):
    parts = np.array_split(np.arange(n), 8)
    return sum(Parallel(-1)(delayed(rejections)(design, p.tolist(), signal) for p in parts)) / n


def main(n=2000):
    print("| Design | False positives | Planted signal found |\n|---|--:|--:|")
    passed = True
    for design in DESIGNS:
        false, found = rate(design, n), rate(design, 100, 0.3)
        print(f"| {design.__doc__} | {false:.1%} | {found:.0%} |", flush=True)
        passed &= false <= LIMIT and found >= 0.8
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
