"""Read a map, and its corrected test, from whatever result holds one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.encoding.banded import BandedResults
from mvpa.analysis.encoding.ceiling import NoiseCeiling
from mvpa.analysis.group.results import GroupResults, PrevalenceResults
from mvpa.analysis.importance import ImportanceMap
from mvpa.analysis.regions import RegionResults
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.subject.errors import InputError
from mvpa.subject.images import open_image, read_volume
from mvpa.subject.objects import Array, Mask
from mvpa.validation.results import Results
from mvpa.view.phrases import ALPHA, axis_label, capital

_LABELS = {
    "p": "Uncorrected p",
    "p_corrected": "Corrected p",
    "p_fdr": "FDR-adjusted p",
    "p_cluster": "Cluster p",
    "p_majority": "Corrected p for a majority",
    "t": "Student's t",
    "tfce": "TFCE",
    "sizes": "Voxels in the sphere",
    "prevalence": "Least prevalence (proportion)",
}
_SCORED = SearchlightResults | GroupResults | RegionResults | Results


@dataclass(frozen=True, eq=False)
class Map:
    """A value for each voxel of a mask.

    Attributes
    ----------
    centre : float or None
        The value that means nothing, such as chance.
    way : int
        1 if high values are notable, -1 if low ones are, and 0 if both.
    p : array or None
        Each voxel's family-wise p; that of its cluster if clusters were tested.
    """

    values: Array
    mask: Mask
    label: str
    centre: float | None = None
    way: int = 1
    is_p: bool = False
    p: Array | None = None
    alpha: float = ALPHA

    @property
    def merit(self) -> Array:
        """How notable each voxel is; least where it is undefined."""
        merit = self.way * self.values if self.way else np.abs(self.values - (self.centre or 0))
        return np.where(np.isnan(merit), -np.inf, merit)


def is_paired(results: GroupResults) -> bool:
    """Tell whether a group's scores are differences."""
    marks = ("two scores differ", "first score is", "mean difference")
    return any(mark in results.conclusion for mark in marks)


def output_perfmet(results: Results) -> str | None:
    """Name the perfmet of `output_perfs`, where that can be told."""
    names = list(results.total_perfs)
    return names[0] if len(names) == 1 or names[0] in ("r2", "r2_zero", "mse", "xcorr") else None


def map_of(source: Any, name: str | None = None) -> Map:
    """Return the map that ``source.to_nifti(name)`` makes, with what is known of it."""
    if isinstance(source, ImportanceMap):
        name = source.conditions[0] if name is None else name
    elif isinstance(source, BandedResults):
        name = next(iter(source.shares)) if name is None else name
    if hasattr(source, "to_nifti"):
        image = source.to_nifti() if name is None else source.to_nifti(name)
    elif hasattr(source, "dataobj") or hasattr(source, "__fspath__") or isinstance(source, str):
        image = open_image(source)
    else:
        raise InputError(f"A {type(source).__name__} holds no map. Give a result or an image.")
    if any(size != 1 for size in image.shape[3:]):
        raise InputError(f"A map is one 3-D volume, but this is shaped {image.shape}.")
    volume = np.asarray(image.dataobj, dtype=np.float64).reshape((*image.shape, 1)[:3])
    mask = getattr(source, "mask", None)
    if mask is None:
        # Other software fills the space about the brain with zeros.
        known = ~np.isnan(volume)
        mask = Mask(volume != 0 if known.all() and volume.any() else known, image.affine)
    return _described(Map(volume[mask.data], mask, "Value"), source, name)


def _described(plain: Map, source: Any, name: str | None) -> Map:
    if isinstance(source, ImportanceMap):
        what = "Activation pattern" if source.kind == "patterns" else capital(source.kind)
        return replace(plain, label=f"{what.replace('_', ' ')} (a.u.)", centre=0, way=0)
    if isinstance(source, BandedResults):
        return replace(plain, label="Share of R²", centre=0)
    if isinstance(source, NoiseCeiling):
        variance = name in ("signal", "noise")
        return replace(plain, label=f"Variance of the {name}" if variance else "Ceiling of R²")
    if not isinstance(source, _SCORED):
        signed = bool((plain.values < 0).any() and (plain.values > 0).any())
        return replace(plain, centre=0, way=0) if signed else plain

    if isinstance(source, Results):
        perfmet, p = output_perfmet(source), source.output_p_corrected
        centre, greater = source.chances.get(perfmet or ""), source.greater_is_better
    elif isinstance(source, RegionResults):
        perfmet, centre = source.perfmet, source.chance
        greater = source[source.names[0]].greater_is_better
        p = None if source.null is None else read_volume(source.to_nifti("p_corrected"))
        p = None if p is None else p[plain.mask.data]
    else:
        perfmet, centre = source.perfmet, getattr(source, "chance", None)
        greater = {perfmet or "": source.greater_is_better}
        p = getattr(source, "p_cluster", None)
        p = getattr(source, "p_corrected", None) if p is None else p
    way = 1 if greater.get(perfmet or "", True) else -1
    way = 0 if getattr(source, "alternative", None) == "two-sided" else way
    tested = replace(
        plain, p=p, alpha=source.alpha if isinstance(source, PrevalenceResults) else ALPHA
    )
    if name in (None, "scores", perfmet):
        paired = isinstance(source, GroupResults) and is_paired(source)
        label = axis_label(perfmet, paired=paired)
        return replace(tested, label=label, centre=0 if paired else centre, way=way)
    assert name is not None
    label = _LABELS.get(name) or axis_label(name)
    if name == "p" or name.startswith("p_"):
        return replace(tested, label=label, way=-1, is_p=True)
    return (
        replace(tested, label=label, centre=0, way=way)
        if name == "t"
        else replace(tested, label=label)
    )
