"""The GLM's prior: a block-diagonal precision matrix, with a block for each group of columns."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

import mvpa
from mvpa import Array


class Block(NamedTuple):
    """A group's precision at strength 1, and its own strength if it has one."""

    matrix: Array
    strength: float | None

    def at(self, strength: float) -> Array:
        """Return the precision, given the strength of the groups without their own."""
        return self.matrix * (strength if self.strength is None else self.strength)


class Priors:
    """The checked priors of all groups.

    A group ``"coupling"`` with one filter for each cell holds each cell's own history too. Unless
    there is a group ``"history"``, ``history_prior`` and ``history_strength`` apply to that filter.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        n_cells: int,
        groups: Mapping[str, Any] | None,
        prior: Any,
        by_group: Mapping[str, Any],
    ) -> None:
        self.shapes = _shapes(groups, shape)
        #: Whether the precision is the strength times the identity, which needs no blocks.
        self.is_ridge = isinstance(prior, str) and prior == "ridge" and not by_group
        ends = np.cumsum([0, *map(prod, self.shapes.values())])
        self.starts, self.size = dict(zip(self.shapes, ends, strict=False)), int(ends[-1])
        coupling = self.shapes.get("coupling", ())
        asks_own = by_group.keys() & {"history_prior", "history_strength"}
        holds_own = bool(asks_own and coupling and "history" not in self.shapes)
        if holds_own and coupling[:-1] != (n_cells,):
            raise mvpa.InputError(
                f"To hold each cell's own history, the group 'coupling' must be ({n_cells} cells, "
                f"lags), not {coupling}. If a silent cell was dropped, drop its columns too."
            )
        names = [*(groups or ()), *["history"] * holds_own]
        known = [f"{name}_{what}" for name in names for what in ("prior", "strength")]
        for key in by_group:
            own = ["family", "prior", "strength", "groups", "errors", "along", "max_iter", "quiet"]
            mvpa.check_option("setting of the model 'glm':", key, own + known)

        def block(name: str, shape: tuple[int, ...]) -> Block:
            strength = by_group.get(f"{name}_strength")
            matrix = _matrix(by_group.get(f"{name}_prior", prior), shape, name)
            return Block(matrix, None if strength is None else float(as_strengths(strength, 1)[0]))

        if self.is_ridge:
            self.blocks = []
        elif np.shape(prior) == (self.size, self.size) and not by_group:
            # One matrix for all the columns may tie groups together.
            self.blocks = [(0, block("weights", (self.size,)))]
        else:
            self.blocks = [(self.starts[name], block(name, s)) for name, s in self.shapes.items()]
        self.history = block("history", coupling[-1:]) if holds_own else None

    def precision(self, cell: int, strength: float) -> Array:
        """Return one cell's precision matrix. The last row and column are the intercept's."""
        precision = np.diag(np.append(np.full(self.size, strength * self.is_ridge), 0.0))
        for start, block in self.blocks:
            place = slice(start, start + len(block.matrix))
            precision[place, place] = block.at(strength)
        if self.history is not None:
            lags = len(self.history.matrix)
            start = self.starts["coupling"] + cell * lags
            place = slice(start, start + lags)
            precision[place] = precision[:, place] = 0
            precision[place, place] = self.history.at(strength)
        return precision


def as_strengths(given: Any, n_cells: int) -> Array:
    """Return a strength for each cell."""
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise mvpa.InputError(
            f"The GLM's strength must be a number of 0 or more, not {given!r}. One group's "
            "strength is a setting of its own, as in history_strength=10."
        )
    if values.shape not in ((), (n_cells,)):
        raise mvpa.InputError(
            f"The GLM has {values.size} strengths where it needs {n_cells}. To choose among "
            "them, give mvpa.Tune(values)."
        )
    return np.broadcast_to(values.astype(np.float64), n_cells)


def _shapes(groups: Mapping[str, Any] | None, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    if groups is None:
        return {"weights": shape}
    named = groups.items() if isinstance(groups, Mapping) else ()
    sizes = {name: np.atleast_1d(size) for name, size in named}
    if not sizes or any(
        s.dtype.kind not in "iu" or s.ndim > 1 or s.min() < 1 for s in sizes.values()
    ):
        raise mvpa.InputError(
            "groups must give the name and size of each group of columns, in order, as in "
            f'{{"stimulus": 25, "coupling": (3, 20)}}, not {groups!r}.'
        )
    shapes = {name: tuple(size.tolist()) for name, size in sizes.items()}
    if (total := sum(map(prod, shapes.values()))) != prod(shape):
        raise mvpa.InputError(
            f"The groups {shapes} cover {total} columns, but the regressors have {prod(shape)}."
        )
    return shapes


def _matrix(prior: Any, shape: tuple[int, ...], name: str) -> Array:
    size, lags = prod(shape), shape[-1]
    if prior is None or isinstance(prior, str):
        mvpa.check_option("prior", prior, (None, "ridge", "smooth"))
        if prior != "smooth":
            return np.eye(size) * (prior == "ridge")
        differences = np.diff(np.eye(lags), axis=0)
        return np.kron(np.eye(size // lags), differences.T @ differences)
    matrix = np.asarray(prior.toarray() if hasattr(prior, "toarray") else prior)
    if matrix.dtype.kind not in "iuf" or matrix.shape not in ((size, size), (lags, lags)):
        raise mvpa.InputError(
            f'The prior of {name!r} must be None, "ridge", "smooth" or a {size} × {size} precision '
            f"matrix without the intercept, not a {type(prior).__name__} shaped {matrix.shape}. "
            'One group\'s prior is a setting of its own, as in history_prior="ridge".'
        )
    matrix = matrix.astype(np.float64)
    slack = 1e-6 * np.abs(matrix).max()
    symmetric = np.isfinite(slack) and np.abs(matrix - matrix.T).max() <= slack
    if not symmetric or np.linalg.eigvalsh(matrix)[0] < -slack:
        raise mvpa.InputError(
            f"The precision matrix of {name!r} must be finite, symmetric and positive "
            "semidefinite. For a matrix of differences D, give D.T @ D."
        )
    return np.kron(np.eye(size // len(matrix)), (matrix + matrix.T) / 2)
