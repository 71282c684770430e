"""How much variance any model of the stimulus could explain, judged from its repeats."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mvpa.runtime.workers import slices
from mvpa.subject.blocks import combine, stretches
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject, check_subject, pattern_of
from mvpa.validation.design import Design
from mvpa.validation.scoring import mean_of_known


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NoiseCeiling:
    """The R² that the true model would reach at each voxel. Without signal it scatters about 0.

    Attributes
    ----------
    single : array, voxels
        On single showings.
    averaged : array, voxels
        On the mean of each stimulus's showings.
    signal, noise : array, voxels
        The variances between stimuli, and between showings of one.
    n_items, n_showings : int
    """

    single: Array
    averaged: Array
    signal: Array
    noise: Array
    n_items: int
    n_showings: int
    mask: Mask | None
    created: Created
    history: tuple[str, ...]

    def to_nifti(self, name: str = "single") -> Any:
        """Return one of the four arrays as an image."""
        check_option("map", name, ("single", "averaged", "signal", "noise"))
        if self.mask is None:
            raise InputError("A map needs a pattern with a mask.")
        return self.mask.to_nifti(getattr(self, name))

    def __repr__(self) -> str:
        return (
            f"Noise ceiling of {len(self.single)} voxels, from {self.n_showings} showings of "
            f"{self.n_items} stimuli: mean R² {mean_of_known(self.single, 0):.4f} on single "
            f"showings, {mean_of_known(self.averaged, 0):.4f} on their means"
        )


def _averaging(groups: Array) -> Any:
    """Return the sparse matrix that takes each group's mean."""
    weights = 1 / np.bincount(groups)[groups]
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))))


def noise_ceiling(
    subj: Subject, by: str = "items", *, pattern: str | None = None, mask: Any = None
) -> NoiseCeiling:
    """Split each voxel's variance into signal and noise, by one-way random-effects ANOVA.

    Stimuli may be shown unequally often. Samples of one block, or without blocks neighbouring
    samples of one stimulus, share their noise, so they are averaged and count as one showing.

    Parameters
    ----------
    subj : Subject
        Take each run's mean out first, as `zscore_runs` does.
    by : str
        The selector that says which stimulus was shown. For a film that is shown in several runs,
        it numbers the volumes of the film.
    pattern : str, optional
    mask : name, path, image or Mask, optional
    """
    check_subject(subj)
    held = pattern_of(subj, pattern, mask)
    design = Design.of(subj, None)
    labels = design.select(by)
    blocks = design.blocks if "blocks" in subj.selectors else stretches(design.runs, labels)
    samples = np.flatnonzero(design.active & (labels >= 0))
    showings = combine(labels[samples], design.runs[samples], blocks[samples])
    items = combine(labels[samples][np.unique(showings, return_index=True)[1]])
    counts, n = np.bincount(items), len(items)
    if not 2 <= len(counts) < n:
        raise InputError(
            f"A noise ceiling needs two stimuli or more, and repeats, but {by!r} has {n} separate "
            f"showings of {len(counts)} stimuli. If neighbouring samples are independent trials, "
            "say so with blocks=np.arange(n_samples)."
        )
    of_showings, of_items = _averaging(showings), _averaging(items)
    between, noise = np.empty((2, held.data.shape[1]))
    for part in slices(len(noise), 2**19 // len(samples)):
        values = held.data[samples, part].astype(np.float64)
        values = of_showings @ (values - values[0])
        means = of_items @ values
        between[part] = counts @ (means - values.mean(axis=0)) ** 2 / (len(counts) - 1)
        noise[part] = np.sum((values - means[items]) ** 2, axis=0) / (n - len(counts))
    signal = (between - noise) * (len(counts) - 1) / (n - counts @ counts / n)
    totals = signal + noise * np.array([[1.0], [np.mean(1 / counts)]])
    single, averaged = signal / np.where(totals > 0, totals, np.nan)
    created = record("encoding.noise_ceiling", by=by, pattern=pattern, mask=mask)
    return NoiseCeiling(
        single=single,
        averaged=averaged,
        signal=signal,
        noise=noise,
        n_items=len(counts),
        n_showings=n,
        mask=held.mask,
        created=created,
        history=(*subj.history, str(created)),
    )
