"""The Template model against its controls, on the same folds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.printing import with_warnings
from mvpa.analysis.template.ceiling import noise_ceiling
from mvpa.plugin.registry import model
from mvpa.prepare.lags import as_series
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed, warn
from mvpa.subject.objects import Array, Regressors
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.fit import fit
from mvpa.validation.results import Results

_MOST_REGIONS_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """Several models of the same responses. Each dict has the models' names as its keys.

    Attributes
    ----------
    scores : dict of arrays, regions
        Cross-validated ``r2_zero``.
    predictions : dict of arrays, stimuli × regions
        Held-out predictions; their mean if several folds test a stimulus, and NaN if none does.
    fits : dict of arrays, stimuli × regions
        The predictions of the model that was fitted to all stimuli.
    parameters : dict of dicts
        That model's scratchpad.
    training_errors : dict of arrays, folds × regions
        Sums of squares.
    responses : array, stimuli × regions
    standard_errors, ceilings : array or None
    """

    scores: Mapping[str, Array]
    predictions: Mapping[str, Array]
    fits: Mapping[str, Array]
    parameters: Mapping[str, Mapping[str, Any]]
    training_errors: Mapping[str, Array]
    responses: Array
    standard_errors: Array | None
    ceilings: Array | None
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def to_frame(self) -> Any:
        """Return the scores as a pandas table of models × regions."""
        import pandas

        return pandas.DataFrame.from_dict(dict(self.scores), orient="index")

    def __repr__(self) -> str:
        rows = {**self.scores, **({} if self.ceilings is None else {"ceiling": self.ceilings})}
        n, width = self.responses.shape[1], max(map(len, rows))
        shown = f"the first {_MOST_REGIONS_SHOWN} of " * (n > _MOST_REGIONS_SHOWN)
        lines = [f"Cross-validated R² about zero, for {shown}{n} region{'s' * (n > 1)}"]
        for name, scores in rows.items():
            cells = "".join(f" {score:7.4f}" for score in scores[:_MOST_REGIONS_SHOWN])
            lines.append(f"  {name:<{width}}{cells}")
        return with_warnings(lines, self.warnings)


def compare(
    subj: Subject,
    templates: Mapping[str, Any],
    *,
    categories: Iterable[str] = (),
    standard_errors: Any = None,
    folds: Any = None,
    pattern: str | None = None,
    regressors: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate the flat model, category models, and each template with each normalization.

    Two categories and two templates give the nine models of Kay and Yeatman (2017). They are
    named ``"flat"``, ``"category word"``, ``"template word, subtractive"``, ``"template word,
    divisive"``, ``"template word"`` and so on.

    Parameters
    ----------
    subj : Subject
        With responses as its pattern, and stimuli × frames × channels as continuous regressors.
    templates : dict from name to vector
    categories : list of str
        Some of the subject's labels. Each gets a model with one mean inside it and one outside.
    standard_errors : array, stimuli × regions, optional
        For the noise ceilings.
    folds : optional
        As for `cross_validate`. By default one item is left out at a time; without items one
        run, and with a single run one block or stimulus.
    pattern, regressors : str, optional
        Which objects, if the subject has several.
    seed, n_jobs : int
    """
    check_subject(subj)
    if not isinstance(templates, Mapping):
        raise InputError('templates must give each a name, as in {"word": template}.')
    continuous = [name for name, held in subj.regressors.items() if held.kind == "continuous"]
    regressors = subj.regressors_name(
        regressors or (continuous[0] if len(continuous) == 1 else None)
    )
    features, responses = subj.regressors[regressors], subj.patterns[subj.pattern_name(pattern)]
    categories = [categories] if isinstance(categories, str) else list(categories)
    models = {"flat": (model("flat"), Regressors(np.ones(subj.n_samples)))}
    models |= {f"category {c}": (model("category"), _members(subj, str(c))) for c in categories}
    for name, template in templates.items():
        for kind in ("subtractive", "divisive", "both"):
            label = f"template {name}" + f", {kind}" * (kind != "both")
            models[label] = model("template", template=template, normalization=kind), features
    errors = ceilings = None
    if standard_errors is not None:
        errors = as_series(standard_errors, "standard_errors").copy()
        if responses.columns is not None and errors.shape[1] > responses.columns[-1]:
            errors = errors[:, responses.columns]
        ceilings = noise_ceiling(responses.data, errors, seed=seed)
    created = record("compare", templates=list(templates), categories=categories, folds=folds)
    if folds is None:
        folds = _one_out(subj)
    options: dict[str, Any] = {"direction": "encode", "pattern": pattern, "n_jobs": n_jobs}
    results, fitted = {}, {}
    for label, (candidate, inputs) in models.items():
        given = replace(subj, regressors={regressors: inputs})
        results[label] = cross_validate(given, candidate, folds=folds, perfmet="r2_zero", **options)
        fitted[label] = fit(given, candidate, **options)
    notes = dict.fromkeys(note for result in results.values() for note in result.warnings)
    return Comparison(
        scores={label: np.asarray(result.output_perfs) for label, result in results.items()},
        predictions={label: _held_out(r, responses.data.shape) for label, r in results.items()},
        fits={label: fitted[label].predict(inputs.data) for label, (_, inputs) in models.items()},
        parameters={label: whole.scratchpad for label, whole in fitted.items()},
        training_errors={
            label: np.array([fold.scratchpad["error"] for fold in result.iterations])
            for label, result in results.items()
        },
        responses=responses.data,
        standard_errors=errors,
        ceilings=ceilings,
        created=created,
        history=(*subj.history, str(created)),
        warnings=(*notes, *_self_matches(features.data, templates)),
    )


def _one_out(subj: Subject) -> Any:
    if "items" in subj.selectors:
        return "items"
    if len(np.unique(subj.runs)) > 1:
        return "runs"
    return "blocks" if "blocks" in subj.selectors else 1 + np.eye(subj.n_samples, dtype=np.int8)


def _members(subj: Subject, category: str) -> Regressors:
    columns = {
        name: held.data[:, i]
        for held in subj.regressors.values()
        if held.categorical
        for i, name in enumerate(held.names)
    }
    check_option("category among the subject's labels:", category, columns)
    return Regressors(columns[category])


def _held_out(results: Results, shape: tuple[int, ...]) -> Array:
    sums, counts = np.zeros(shape), np.zeros((shape[0], 1))
    for fold in results.iterations:
        sums[fold.test_idx] += fold.acts
        counts[fold.test_idx] += 1
    return np.asarray(sums / np.where(counts, counts, np.nan))


def _self_matches(features: Array, templates: Mapping[str, Any]) -> list[str]:
    """Warn of templates that are one of the scored stimuli."""
    means = features.reshape(len(features), -1, features.shape[-1]).mean(axis=1, dtype=np.float64)
    lengths, notes = np.linalg.norm(means, axis=1), []
    for name, template in templates.items():
        same = np.flatnonzero(means @ template > (1 - 1e-7) * lengths * np.linalg.norm(template))
        if len(same) and np.ptp(np.asarray(template, dtype=np.float64)) > 0:
            notes.append(
                warn(
                    f"The template {name!r} was made from stimulus {listed(same.tolist(), 5)}, "
                    "which is also scored and matches it too well. Make it from other images."
                )
            )
    return notes
