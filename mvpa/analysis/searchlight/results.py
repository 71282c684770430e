"""What a searchlight returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvpa.analysis.printing import PEEKED, with_warnings
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask

#: The maps that need more than the true scores, and the argument that asks for each.
_TESTS = {
    "p": "permutations",
    "p_corrected": "permutations",
    "p_fdr": "permutations",
    "p_cluster": "cluster_alpha",
    "clusters": "cluster_alpha",
    "null_maps": "keep_null",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchlightResults:
    """The results of `searchlight`. A map has one value for each centre, in voxel order.

    Attributes
    ----------
    scores : array
        The map of the first perfmet, which is the one that permutations test.
    other_scores : dict
        The maps of the other perfmets, by name.
    mask : Mask
        The centres.
    perfmet : str
    greater_is_better : bool
    chance : float or None
    radius : float
        In millimetres.
    sizes : int array
        The number of voxels in each sphere.
    p : array or None
        (1 + the centre's null scores at least as good) / (1 + permutations); uncorrected.
    p_corrected : array or None
        The same against `null_best`, which holds the family-wise error over all centres.
    p_fdr : array or None
        `p`, adjusted to hold the false discovery rate (Benjamini–Hochberg).
    p_cluster : array or None
        The family-wise p of the mass of the centre's cluster; 1 outside clusters.
    clusters : int array or None
        Each centre's cluster: 1 for the heaviest, 0 for none.
    cluster_masses : array or None
        For each cluster, the sum of its centres' margins over `cluster_score`.
    cluster_score : float or None
        The score that a centre had to beat to join a cluster.
    null_best : array or None
        The best score of each null map.
    null_maps : array, kept scrambles × centres, or None
    smallest_p : float or None
        The least p that the design and the number of permutations allow.
    scrambled : str or None
        What was scrambled, in words.
    peeked : bool
        Whether test data informed training, by leave of ``allow_peeking``.
    history, warnings : tuple of str
    """

    scores: Array
    mask: Mask
    perfmet: str
    radius: float
    sizes: Array
    model: str
    greater_is_better: bool = True
    chance: float | None = None
    direction: str = "decode"
    conditions: tuple[str, ...] = ()
    other_scores: Mapping[str, Array] = field(default_factory=dict)
    p: Array | None = None
    p_corrected: Array | None = None
    p_fdr: Array | None = None
    p_cluster: Array | None = None
    clusters: Array | None = None
    cluster_masses: Array | None = None
    cluster_score: float | None = None
    null_best: Array | None = None
    null_maps: Array | None = None
    smallest_p: float | None = None
    scrambled: str | None = None
    peeked: bool = False
    created: Created = field(default_factory=Created)
    history: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def coordinates(self) -> Array:
        """The place of each centre in millimetres, centres × 3."""
        return self.mask.coordinates

    def _maps(self) -> dict[str, Any]:
        tests = {name: getattr(self, name) for name in _TESTS}
        return {"scores": self.scores, **self.other_scores, "sizes": self.sizes, **tests}

    def to_nifti(self, name: str = "scores") -> Any:
        """Return a map, named by its attribute or perfmet, as an image; other voxels are NaN."""
        maps = {self.perfmet: self.scores, **self._maps()}
        check_option("map", name, maps)
        if maps[name] is None:
            raise InputError(
                f"There is no map of {name}. Run the searchlight with {_TESTS[name]}=."
            )
        return self.mask.to_nifti(maps[name])

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each centre: x, y, z in mm, and every map."""
        import pandas

        maps = {name: values for name, values in self._maps().items() if np.ndim(values) == 1}
        return pandas.DataFrame({**dict(zip("xyz", self.coordinates.T, strict=True)), **maps})

    def __repr__(self) -> str:
        lines = [
            f"Searchlight of {self.radius:g} mm with {self.model}: {len(self.scores):,} centres, "
            f"{self.sizes.min()} to {self.sizes.max()} voxels in a sphere"
        ]
        if self.peeked:
            lines.append(PEEKED)
        if not np.isnan(self.scores).all():
            best = (np.nanargmax if self.greater_is_better else np.nanargmin)(self.scores)
            place = ", ".join(f"{mm:.0f}" for mm in self.coordinates[best].round() + 0)
            chance = "" if self.chance is None else f", chance {self.chance:.4f}"
            lines.append(
                f"{self.perfmet}: median {np.nanmedian(self.scores):.4f}{chance}, "
                f"best {self.scores[best]:.4f} at ({place}) mm"
            )
        if self.null_best is not None:
            tests = [name for name in ("p_corrected", "p_fdr", "p_cluster") if self._has(name)]
            counts = (f"{name} {np.sum(getattr(self, name) <= 0.05):,}" for name in tests)
            lines += [
                f"Null: {len(self.null_best)} permutations in which {self.scrambled}; "
                f"the smallest possible p is {self.smallest_p:.3g}.",
                f"Centres at or below 0.05: {', '.join(counts)}",
            ]
        return with_warnings(lines, self.warnings)

    def _has(self, name: str) -> bool:
        return getattr(self, name) is not None
