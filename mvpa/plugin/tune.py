"""A setting that is chosen from the training samples."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from mvpa.subject.created import plain
from mvpa.subject.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Tune:
    """Stands for any setting of a model or step, to be chosen in inner folds.

    Parameters
    ----------
    values : sequence, optional
        The candidates; the first wins a tie. By default the model supplies its own path.
    per_output : bool
        Choose a value for each output, such as each voxel of an encoding model.
    perfmet : name or Perfmet, optional
        What to choose by. By default the one that the model's path names, else the analysis's.
    folds : int, selector name, splitter or folds × samples array, optional
        The inner folds, of which only the outer fold's training samples are used. By default
        they keep the same groups apart as the outer folds.
    """

    values: Any = None
    _: KW_ONLY
    per_output: bool = False
    perfmet: Any = None
    folds: Any = None

    def __post_init__(self) -> None:
        if self.values is not None:
            listable = isinstance(self.values, Iterable) and not isinstance(self.values, str)
            listable = listable and getattr(self.values, "ndim", 1) > 0
            given = self.values if listable else ()
            values = tuple(v.item() if isinstance(v, np.generic) else v for v in given)
            if not values:
                raise InputError(f"Tune needs a list of values to try, not {self.values!r}.")
            object.__setattr__(self, "values", values)

    def __repr__(self) -> str:
        parts = [] if self.values is None else [str(plain(self.values))]
        parts += ["per_output=True"] * self.per_output
        for name in ("perfmet", "folds"):
            if getattr(self, name) is not None:
                parts.append(f"{name}={plain(getattr(self, name))!r}")
        return f"Tune({', '.join(parts)})"
