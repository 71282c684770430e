"""The sentences that the methods of several analyses share."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from mvpa.analysis.group.results import GroupResults
from mvpa.validation.fold_words import FOLDS
from mvpa.validation.results import Results
from mvpa.view.page.preparation import Arguments, call_in, preparation
from mvpa.view.phrases import counted, joined, measure, number, span

_PLUGINS = {
    "adaboost": "AdaBoost",
    "anova": "voxel selection by ANOVA",
    "backprop": "a neural network with one hidden layer",
    "banded_ridge": "banded ridge regression",
    "confounds": "confound regression",
    "correlation": "a correlation classifier",
    "glm": "a generalised linear model",
    "gnb": "Gaussian naive Bayes",
    "lasso": "the lasso",
    "lda": "linear discriminant analysis",
    "logreg": "logistic regression",
    "pca": "principal component analysis",
    "ridge": "ridge regression",
    "searchlight": "voxel selection by searchlight",
    "smlr": "sparse multinomial logistic regression",
    "stability": "voxel selection by stability",
    "svm": "a support vector machine",
    "xcorr": "voxel selection by correlation",
    "zscore": "z-scoring",
}
_FIRST_LEVEL = ("cross_validate", "regions", "searchlight")
_DEFAULT_FOLDS = "the toolbox's default folds, which hold out whole runs or whole stimuli"


def arguments_of(result: Any, function: str) -> Arguments | None:
    """Return the arguments of the last such call in a result's history."""
    calls = [call for call in map(call_in, result.history) if call and call.function == function]
    return calls[-1].arguments if calls else None


def say_stage(text: str) -> str:
    """Put a model or step, as its repr gives it, into words."""
    name, bracket, settings = text.partition("(")
    if name not in _PLUGINS:
        return text
    settings = settings.replace("=Tune()", " tuned")
    settings = settings.replace("=Tune(per_output=True)", " tuned for each output")
    settings = re.sub(r"=Tune\((\[[^][]*\])\)", r" tuned over \1", settings).replace("=", " = ")
    return f"{_PLUGINS[name]} {bracket}{settings}".strip()


def say_model(text: str, where: str = "on each fold's training samples alone") -> list[str]:
    """Say what a pipeline was, and what it was fitted on."""
    *steps, model = map(say_stage, text.split(" → "))
    after = f", after {', then '.join(steps)}" if steps else ""
    return [
        f"The model was {model}{after}, {'all ' * bool(steps)}fitted {where}.",
        "Settings that are not stated had their default values.",
        "Tuning was by cross-validation within the training samples." * ("Tune(" in text),
    ]


def say_folds(history: Sequence[str], given: Arguments, n: int | None = None) -> str:
    """Say how the folds were made."""
    lines = [line for line in history if line.startswith(FOLDS)]
    if lines:
        return f"Cross-validation used {lines[-1].removeprefix(FOLDS)}"
    folds = given.get("folds")
    if folds is None:
        how = _DEFAULT_FOLDS
    elif str(folds).startswith(("<", "[")):
        how = "folds that were specified sample by sample"
    else:
        how = f"folds made by {folds}"
    return f"Cross-validation used {how}{f' ({n:,} folds)' if n else ''}."


def say_task(direction: str, conditions: tuple[str, ...], voxels: str, noun: str = "target") -> str:
    """Say what was predicted from what."""
    named = "" if conditions[0].rpartition(":")[2] == "0" else f" ({joined(conditions)})"
    if direction == "encode":
        return f"We predicted {voxels} from {counted(len(conditions), 'regressor')}{named}."
    return f"We decoded {counted(len(conditions), noun)}{named} from {voxels}."


def say_scoring(perfmets: Any, chance: float | None) -> str:
    """Say how predictions were scored."""
    first, *others = map(measure, perfmets)
    level = "" if chance is None else f" (chance {number(chance)})"
    also = f", and also by {joined(others)}" if others else ""
    return f"Held-out predictions were scored by {first}{level}{also}."


def say_null(n: int | None, scrambled: str | None, what: str = "whole analysis") -> str:
    """Say what was permuted, if anything."""
    if n is None:
        return "No permutation test was run."
    return (
        f"The {what} was repeated for {counted(n, 'permutation')}, in which {scrambled}; the "
        "one-sided p is (1 + the number that scored at least as well) / (1 + their number)."
    )


def say_cross_validation(results: Results, voxels: str | None = None) -> list[str]:
    """Describe a whole cross-validation."""
    folds = results.iterations
    if voxels is None:
        voxels = "the pattern" if results.mask is None else counted(results.mask.n_voxels, "voxel")
    noun = "continuous variable" if results.confusion is None else "condition"
    given = arguments_of(results, "cross_validate") or results.created.arguments
    applied = results.created.function == "apply_folds"
    return [
        say_task(results.direction, results.conditions, voxels, noun),
        *say_model(results.model),
        say_folds(results.history, given, len(folds)),
        f"The trained models were then applied to other data, by {results.created}." * applied,
        f"A fold trained on {span([len(fold.train_idx) for fold in folds])} samples and tested "
        f"{span([len(fold.test_idx) for fold in folds])}.",
        say_scoring(results.total_perfs, results.chance),
        say_null(None if results.null is None else len(results.null), results.scrambled),
    ]


def _say_subject(history: Sequence[str]) -> list[str]:
    """Describe one subject's part in a group, of which only the history is known."""
    calls = [call for call in map(call_in, history) if call and call.function in _FIRST_LEVEL]
    said = preparation(history, _FIRST_LEVEL)
    if calls:
        given = calls[-1].arguments
        if "radius" in given:
            said.append(f"A searchlight of radius {given['radius']:g} mm visited each voxel.")
        said += [*say_model(str(given["model"])), say_folds(history, given)]
    return list(dict.fromkeys(filter(None, said)))


def say_subjects(results: GroupResults) -> list[str]:
    """Describe what was done to the subjects of a group; what only some share gets their count."""
    n, said = results.n_subjects, list[str]()
    first, second = (
        Counter(sentence for history in side for sentence in _say_subject(history))
        for side in (results.subject_histories[:n], results.subject_histories[n:])
    )
    sides = [("In each subject:", first), ("For the scores that were subtracted:", second)]
    for heading, counts in sides[: 1 + (first != second)]:
        said += [heading] * bool(counts)
        said += [s if k == n else f"{s[:-1]} ({k} of {n} subjects)." for s, k in counts.items()]
    return [*said, "In the group:"] if said else []
