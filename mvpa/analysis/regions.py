"""Cross-validate in several regions, and correct across them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.arguments import as_seen_through, check_keywords
from mvpa.analysis.corrections import fdr, standardised_max_p
from mvpa.analysis.printing import PEEKED, shown, with_warnings
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import count_workers, in_threads
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, PeekingError, check_option, listed, warn
from mvpa.subject.headers import file_name
from mvpa.subject.images import Grid, features_inside, open_image, read_volume, to_grid
from mvpa.subject.objects import Array, Mask, Pattern
from mvpa.subject.subject import Subject, check_subject, named_mask
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.problem import pose
from mvpa.validation.results import Results


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionResults:
    """The results of `regions`. Arrays have a value for each region, of the first perfmet.

    ``results["V1"]`` is one region's `Results`.

    Attributes
    ----------
    results : dict from name to Results
    n_voxels : int array
    history, warnings : tuple of str
    """

    results: Mapping[str, Results]
    n_voxels: Array
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Results:
        check_option("region", name, self.results)
        return self.results[name]

    @property
    def _first(self) -> Results:
        return next(iter(self.results.values()))

    @property
    def names(self) -> tuple[str, ...]:
        """The regions' names."""
        return tuple(self.results)

    @property
    def perfmet(self) -> str:
        """The first perfmet's name."""
        return next(iter(self._first.total_perfs))

    @property
    def chance(self) -> float | None:
        """The chance level, if there is one."""
        return self._first.chance

    @property
    def peeked(self) -> bool:
        """Whether test data informed training, by leave of ``allow_peeking``."""
        return any(results.peeked for results in self.results.values())

    @property
    def scores(self) -> Array:
        """Each region's score."""
        return np.array([results.total_perf for results in self.results.values()])

    @property
    def null(self) -> Array | None:
        """Scrambles × regions; a row is one scramble, the same in every region."""
        nulls = [r.null for r in self.results.values() if r.null is not None]
        return np.stack(nulls, axis=1) if nulls else None

    @property
    def p(self) -> Array | None:
        """Uncorrected p-values."""
        return self._columns(self.perfmet).get("p")

    @property
    def p_corrected(self) -> Array | None:
        """Family-wise p-values, by the maximum of the regions' standardised scores."""
        return self._columns(self.perfmet).get("p_corrected")

    @property
    def p_fdr(self) -> Array | None:
        """Benjamini–Hochberg adjusted p-values."""
        return self._columns(self.perfmet).get("p_fdr")

    def _columns(self, perfmet: str) -> dict[str, Array]:
        each = list(self.results.values())
        columns = {
            "score": np.array([results.total_perfs[perfmet] for results in each]),
            "chance": np.array([results.chances[perfmet] for results in each], dtype=float),
        }
        if not self._first.nulls:
            return columns
        p = np.array([results.ps[perfmet] for results in each])
        null = np.stack([results.nulls[perfmet] for results in each], axis=1)
        way = 1 if self._first.greater_is_better[perfmet] else -1
        corrected = standardised_max_p(way * np.vstack([columns["score"], null]))
        return columns | {"p": p, "p_corrected": np.maximum(p, corrected), "p_fdr": fdr(p)}

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each region and perfmet."""
        import pandas

        where = {"region": self.names, "n_voxels": self.n_voxels}
        frames = [
            pandas.DataFrame({**where, "perfmet": name, **self._columns(name)})
            for name in self._first.total_perfs
        ]
        return pandas.concat(frames, ignore_index=True)

    def to_nifti(self, name: str = "scores") -> Any:
        """Return an image in which each region's voxels hold its score or p; others are NaN."""
        check_option("map", name, ("scores", "p", "p_corrected", "p_fdr"))
        masks = [results.mask for results in self.results.values() if results.mask is not None]
        if not masks or (values := getattr(self, name)) is None:
            raise InputError("A map needs a pattern with a mask, and a map of p permutations=.")
        covered, volume = np.zeros(masks[0].data.shape, bool), np.zeros(masks[0].data.shape)
        for region, mask, value in zip(self.names, masks, values, strict=True):
            if covered[mask.data].any():
                raise InputError(f"{region!r} overlaps another region, so they make no one map.")
            covered[mask.data], volume[mask.data] = True, value
        return Mask(covered, masks[0].affine).to_nifti(volume[covered])

    def __repr__(self) -> str:
        first = self._first
        lines = [f"{first.direction.capitalize()} with {first.model} in {len(self.names)} regions"]
        if self.peeked:
            lines.append(PEEKED)
        lines.append(shown(self.to_frame()))
        if first.null is not None:
            lines += [
                f"Null: {len(first.null)} permutations in which {first.scrambled}; "
                f"the smallest possible p is {first.smallest_p:.3g}.",
                "Regions with p_corrected ≤ 0.05 hold information in this subject. That does not "
                "show that they hold more than the others.",
            ]
        return with_warnings(lines, self.warnings)


def regions(
    subj: Subject,
    masks: Any,
    model: Any = None,
    *,
    labels: Any = None,
    pattern: str | None = None,
    mask: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> RegionResults:
    """Run `cross_validate` in each of several regions, with the same folds and scrambles.

    Parameters
    ----------
    subj : Subject
    masks : dict, list or atlas
        Masks by name; a list of paths, or of names of the subject's masks; or one image of whole
        numbers, in which 0 is no region.
    model : name, Model, Pipeline or scikit-learn estimator, optional
    labels : dict from number to name, or list of numbers, optional
        Which regions of an atlas; by default all, named by their numbers.
    mask : name, path, image or Mask, optional
        Narrows every region, as to grey matter.
    pattern, n_jobs, **options
        As for `cross_validate`: ``folds``, ``perfmet``, ``permutations`` and the rest.
    """
    check_subject(subj)
    check_keywords(options, regions, cross_validate)
    key, sources = subj.pattern_name(pattern), {}
    data = subj.patterns[key]
    if isinstance(masks, str) and masks in subj.masks:
        masks = [masks]
    if isinstance(masks, Mapping | list | tuple):
        if labels is not None:
            raise InputError("labels= chooses from an atlas. Name masks as {name: mask}.")
        sources = _named(masks)
        insides = {
            name: features_inside(data, named_mask(subj, source), f"Region {name!r}")
            for name, source in sources.items()
        }
    else:
        insides = _of_atlas(data, masks, labels)
    if mask is not None:
        limit = features_inside(data, named_mask(subj, mask))
        insides = {name: inside & limit for name, inside in insides.items()}
    empty = [name for name, inside in insides.items() if not inside.any()]
    names = [name for name in insides if name not in empty]
    if not names:
        raise InputError("No region overlaps the pattern's voxels.")
    notes = [warn(f"Left out, having no voxel in the pattern: {listed(empty)}.")] if empty else []
    if hasattr(folds := options.get("folds"), "split"):
        # A splitter that shuffles without a seed would give each region other folds.
        posed = {k: v for k, v in options.items() if k not in ("permutations", "scrambler")}
        options["folds"] = pose(subj, model, pattern=pattern, **posed).all_folds
    sizes = np.array([np.count_nonzero(insides[name]) for name in names])
    # Small regions are too quick for their folds to share the cores, so they run side by side.
    together = len(names) >= 2 * count_workers(n_jobs) and 2 * sizes.max() <= data.data.shape[1]

    def run(name: str) -> Results:
        jobs = 1 if together else n_jobs
        marked = as_seen_through(subj, data, sources.get(name), mask)
        own = subj if marked is data else replace(subj, patterns={**subj.patterns, key: marked})
        try:
            return cross_validate(
                own, model, pattern=pattern, mask=insides[name], n_jobs=jobs, **options
            )
        except InputError as error:
            if not isinstance(error, PeekingError):
                error.args = (f"{error} (in region {name!r})",)
            raise

    work = in_threads(run, names, n_jobs) if together else map(run, names)
    results = dict(zip(names, progress(work, len(names), "Regions"), strict=True))
    for warning in dict.fromkeys(w for one in results.values() for w in one.warnings):
        where = [name for name in names if warning in results[name].warnings]
        notes.append(warning if where == names else f"In {listed(where, 5)}: {warning}")
    own = record("regions", masks=names, labels=labels, folds=folds, mask=mask).arguments
    created = Created("regions", {**results[names[0]].created.arguments, **own})
    *steps, _ = results[names[0]].history
    return RegionResults(
        results=results,
        n_voxels=sizes,
        created=created,
        history=(*steps, str(created)),
        warnings=tuple(notes),
    )


def _named(masks: Any) -> dict[str, Any]:
    if isinstance(masks, Mapping):
        names, sources = [str(name) for name in masks], list(masks.values())
    else:
        sources = list(masks)
        names = [file_name(source, str(number)) for number, source in enumerate(sources)]
        names = [name.removesuffix(".gz").removesuffix(".nii") for name in names]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"The regions need different names, but have {listed(names)}. Give {{name: mask}}."
        )
    return dict(zip(names, sources, strict=True))


def _of_atlas(pattern: Pattern, atlas: Any, labels: Any) -> dict[str, Array]:
    if not (isinstance(atlas, str | os.PathLike) or hasattr(atlas, "dataobj")):
        raise InputError(
            f"masks must be a dict or list of masks, or an atlas, not {type(atlas).__name__}."
        )
    if (place := pattern.mask) is None:
        raise InputError(
            "This pattern's features have no place, so an atlas cannot divide them. Give "
            "Subject.from_arrays the pattern's own mask=, or each region as an array of bools."
        )
    name, image = file_name(atlas, "The atlas"), open_image(atlas)
    values = to_grid(read_volume(image), image.affine, Grid.of(place), name)
    whole = np.rint(values).astype(int)
    if np.abs(values - whole).max() > 0.05:
        raise InputError(
            f"{name} holds fractions, so it is no atlas of labels. Make each region with "
            "mvpa.load_mask(..., threshold=), and give them as {name: mask}."
        )
    present = np.unique(whole[whole != 0]).tolist()
    if not isinstance(labels, Mapping):
        labels = {
            label: label for label in (present if labels is None else np.ravel(labels).tolist())
        }
    if absent := [label for label in labels if label not in present]:
        raise InputError(
            f"{name} has no label {listed(absent, 5)}, only {listed(present)}. Give labels as "
            "{number: name}."
        )
    inside, found = whole[place.data], dict[str, Array]()
    # Labels that share a name, such as left and right, make one region.
    for label, region in labels.items():
        found[str(region)] = found.get(str(region), False) | (inside == label)
    return found
