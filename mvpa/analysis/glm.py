"""What a GLM learnt: its filters, and how they and its likelihood change with the prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from mvpa.analysis.printing import with_warnings
from mvpa.plugin.contracts import Model, Perfmet
from mvpa.plugin.pipeline import as_pipeline
from mvpa.plugin.registry import resolve
from mvpa.plugin.tune import Tune
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.fit import fit
from mvpa.validation.scoring import score_fold, total


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Filters:
    """A GLM's weights, by group of columns; without groups there is one, ``"weights"``.

    Attributes
    ----------
    weights, errors : dict of arrays, (filters ×) lags × cells
        The errors are posterior standard deviations, by Laplace's approximation.
    intercept, intercept_errors : array, cells
    """

    weights: Mapping[str, Array]
    errors: Mapping[str, Array]
    intercept: Array
    intercept_errors: Array
    family: str
    created: Created
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        groups = (f"{k} {' × '.join(map(str, w.shape[:-1]))}" for k, w in self.weights.items())
        return f"Filters of {len(self.intercept)} {self.family} cells: {', '.join(groups)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FilterPath:
    """A GLM's weights at each strength of its prior.

    Attributes
    ----------
    strengths : array
    weights : dict of arrays, strengths × (filters ×) lags × cells
    intercept : array, strengths × cells
    """

    strengths: Array
    weights: Mapping[str, Array]
    intercept: Array
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Filters of {self.intercept.shape[1]} cells at {len(self.strengths)} strengths, "
            f"from {self.strengths.min():g} to {self.strengths.max():g}"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodPath:
    """A GLM's log-likelihood, in nats per bin, at each strength of its prior.

    Attributes
    ----------
    strengths : array
    training, held_out : array, strengths × cells
        Pooled over the folds.
    """

    strengths: Array
    training: Array
    held_out: Array
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        rows = zip(self.strengths, self.training.mean(1), self.held_out.mean(1), strict=True)
        lines = ["Log-likelihood per bin, mean of the cells", "  strength   training   held out"]
        lines += [f"{strength:10.4g} {seen:10.5f} {new:10.5f}" for strength, seen, new in rows]
        return with_warnings(lines, self.warnings)


def _by_group(weights: Array, groups: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Unfold the columns of an array that is ... × columns × cells."""
    parts = np.split(weights, np.cumsum([prod(shape) for shape in groups.values()]), axis=-2)
    return {
        name: part.reshape(*weights.shape[:-2], *shape, weights.shape[-1])
        for (name, shape), part in zip(groups.items(), parts, strict=False)
    }


def _warnings(scratchpad: Mapping[str, Any]) -> tuple[str, ...]:
    return (scratchpad["warning"],) if "warning" in scratchpad else ()


def filters(fitted: Any) -> Filters:
    """Return the filters, with error bars, of a GLM from `mvpa.fit` or of one of its folds."""
    learnt = getattr(fitted, "scratchpad", None)
    if not (isinstance(learnt, dict) and {"groups", "errors"} <= learnt.keys()):
        raise InputError(
            "Filters need the result of mvpa.fit, or one of results.iterations, for the model "
            '"glm" with errors=True.'
        )
    return Filters(
        weights=_by_group(learnt["weights"], learnt["groups"]),
        errors=_by_group(learnt["errors"], learnt["groups"]),
        intercept=learnt["intercept"],
        intercept_errors=learnt["intercept_errors"],
        family=learnt["family"],
        created=fitted.created,
        warnings=_warnings(learnt),
    )


def _walking(subj: Subject, model: Any, strengths: Any, names: Mapping[str, Any]) -> Model:
    """Return the GLM set to fit all the strengths, by default those of its own path."""
    check_subject(subj)
    glm = resolve(Model, model)
    others = {name: value for name, value in glm.settings.items() if name != "strength"}
    tuned = any(isinstance(value, Tune) for value in others.values())
    if tuned or glm.path is None or "along" not in glm.defaults:
        raise InputError(f'A path needs the model "glm" with all but strength fixed, not {glm!r}.')
    if strengths is None:
        strengths = getattr(glm.settings.get("strength"), "values", None)
    if strengths is None:
        inputs = subj.regressors[subj.regressors_name(names["regressors"])].data
        targets = subj.patterns[subj.pattern_name(names["pattern"])].data
        strengths = glm.call(glm.path.values, inputs, targets, **others)
    values = Tune(strengths).values
    return glm.with_settings(strength=values[0], along=values, errors=False)


def filter_path(
    subj: Subject,
    model: Any = "glm",
    strengths: Any = None,
    *,
    pattern: str | None = None,
    regressors: str | None = None,
) -> FilterPath:
    """Fit a GLM to all samples at each strength, each fit starting from the last.

    Parameters
    ----------
    subj : Subject
        With counts as its pattern and the design as its regressors.
    model : Model
        Groups with a strength of their own keep it.
    strengths : list of float, optional
        By default those that `Tune` would try.
    pattern, regressors : str, optional
        Which objects, if the subject has several.
    """
    names: dict[str, Any] = {"pattern": pattern, "regressors": regressors}
    glm = _walking(subj, model, strengths, names)
    fitted = fit(subj, glm, direction="encode", **names)
    along, values = fitted.scratchpad["along"], glm.settings["along"]
    created = record("filter_path", model=model, strengths=values, **names)
    return FilterPath(
        strengths=np.array(values, dtype=np.float64),
        weights=_by_group(np.array([pad["weights"] for pad in along]), along[0]["groups"]),
        intercept=np.array([pad["intercept"] for pad in along]),
        created=created,
        history=(*subj.history, str(created)),
        warnings=_warnings(fitted.scratchpad),
    )


def likelihood_path(
    subj: Subject,
    model: Any = "glm",
    strengths: Any = None,
    *,
    folds: Any = None,
    pattern: str | None = None,
    regressors: str | None = None,
    n_jobs: int | None = None,
) -> LikelihoodPath:
    """Cross-validate a GLM at each strength, and score its training samples too.

    The peak of the held-out curve was picked on the test samples, so it flatters the model. For
    a score to report, cross-validate with ``strength=mvpa.Tune()``.

    The arguments are those of `filter_path` and `mvpa.cross_validate`.
    """
    names: dict[str, Any] = {"pattern": pattern, "regressors": regressors}
    glm = _walking(subj, model, strengths, names)
    perfmet = as_pipeline(glm).informed(resolve(Perfmet, "log_likelihood"), "encode")
    results = cross_validate(
        subj, glm, folds=folds, perfmet=perfmet, direction="encode", n_jobs=n_jobs, **names
    )
    inputs = subj.regressors[subj.regressors_name(regressors)].data
    targets = subj.patterns[subj.pattern_name(pattern)].data

    def sums(samples: Array, scratchpads: list[Any]) -> Array:
        design, wanted = inputs[samples].astype(np.float64, copy=False), targets[samples][None]
        acts = (glm.test(design, scratchpad)[None] for scratchpad in scratchpads)
        return np.concatenate([score_fold(perfmet, a, wanted, None) for a in acts])

    def curve(side: str) -> Array:
        parts = [sums(getattr(fold, side), fold.scratchpad["along"]) for fold in results.iterations]
        return np.asarray(total(perfmet, parts).outputs)

    values = glm.settings["along"]
    created = record("likelihood_path", model=model, strengths=values, folds=folds, **names)
    return LikelihoodPath(
        strengths=np.array(values, dtype=np.float64),
        training=curve("train_idx"),
        held_out=curve("test_idx"),
        created=created,
        history=(*subj.history, str(created)),
        warnings=results.warnings,
    )
