"""scikit-learn estimators as models, and transformers as steps."""

import inspect
import threading
from contextlib import nullcontext
from typing import Any

import numpy as np

from mvpa.plugin.contracts import Model, Step
from mvpa.plugin.signatures import parameters_of
from mvpa.plugin.tune import Tune
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array

#: Transformers from these parts of scikit-learn ignore the targets, unless they require them.
_LABEL_FREE = ("preprocessing", "decomposition", "random_projection", "kernel_approximation")

#: liblinear and libsvm draw from one generator for the whole process.
_one_generator = threading.Lock()


def is_estimator(given: object) -> bool:
    """Whether something follows scikit-learn's protocol; asking does not import scikit-learn."""
    return hasattr(given, "fit") and hasattr(given, "get_params")


def _parts(estimator: Any) -> list[Any]:
    """Return an estimator and all the values nested in it."""
    return [estimator, *estimator.get_params().values()]


def _unseeded(part: Any) -> bool:
    return getattr(part, "random_state", 0) is None


class _Trainer:
    """A `train` function whose settings are an estimator's parameters."""

    def __init__(self, estimator: Any) -> None:
        from sklearn.base import clone

        if isinstance(estimator, type):
            raise InputError(f"Give an estimator, not its class: {estimator.__name__}().")
        if any("Group" in type(getattr(part, "cv", None)).__name__ for part in _parts(estimator)):
            raise InputError(
                f"The splitter in this {type(estimator).__name__} needs groups, which it is not "
                "given. mvpa.model(estimator, C=mvpa.Tune([...])) tunes with runs kept apart."
            )
        self.estimator = clone(estimator)

    @property
    def __signature__(self) -> inspect.Signature:
        given = self.estimator.get_params() | {"seed": 0}
        if not any(map(_unseeded, _parts(self.estimator))):
            del given["seed"]
        kinds = inspect.Parameter
        return inspect.Signature(
            [kinds(name, kinds.KEYWORD_ONLY, default=v) for name, v in given.items() if _fits(name)]
        )

    def settings(self) -> dict[str, Any]:
        """Return the parameters that the user has set, so that results record them."""
        defaults = parameters_of(type(self.estimator))
        return {
            name: value
            for name, value in self.estimator.get_params().items()
            if isinstance(value, Tune)
            or (name in defaults and repr(value) != repr(defaults[name].default))
        }

    def fresh(self, seed: int = 0, **settings: Any) -> Any:
        """Return an untrained copy with these settings, seeded wherever it has no seed."""
        from sklearn.base import clone

        estimator = clone(self.estimator).set_params(**clone(settings, safe=False))
        for part in filter(_unseeded, _parts(estimator)):
            part.random_state = seed % 2**32
        return estimator

    @staticmethod
    def fit(estimator: Any, inputs: Array, targets: Array | None) -> None:
        """Train an estimator, alone if it draws from a shared generator."""
        draws = any(
            type(part).__name__ in ("LinearSVC", "LinearSVR")
            or getattr(part, "solver", None) == "liblinear"
            or getattr(part, "probability", None) is True
            for part in _parts(estimator)
        )
        with _one_generator if draws else nullcontext():
            estimator.fit(inputs, targets)


def _fits(name: str) -> bool:
    return name.isidentifier() and name != "lambda"


class _TrainClassifier(_Trainer):
    def __call__(self, inputs: Array, targets: Array, /, **settings: Any) -> dict[str, Any]:
        estimator, n_classes = self.fresh(**settings), targets.shape[1]
        self.fit(estimator, inputs, targets.argmax(axis=1))
        scratchpad = {"estimator": estimator, "shape": (n_classes,)}
        weights = _coefficients(estimator)
        if weights is not None and n_classes == 2:
            weights = weights * [-0.5, 0.5] if weights.shape[1] == 1 else weights
        elif hasattr(getattr(estimator, "best_estimator_", estimator), "n_support_"):
            weights = None  # libsvm's are for pairs of classes.
        if weights is not None and weights.shape[1] == n_classes:
            scratchpad["weights"] = weights
        return scratchpad


class _TrainRegressor(_Trainer):
    def __call__(self, inputs: Array, targets: Array, /, **settings: Any) -> dict[str, Any]:
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags

        estimator, flat = self.fresh(**settings), targets.reshape(len(targets), -1)
        searched = estimator.estimator if hasattr(estimator, "refit") else estimator
        if flat.shape[1] > 1 and not get_tags(searched).target_tags.multi_output:
            estimator = MultiOutputRegressor(estimator)
        self.fit(estimator, inputs, flat if flat.shape[1] > 1 else flat[:, 0])
        scratchpad = {"estimator": estimator, "shape": targets.shape[1:]}
        each = estimator.estimators_ if isinstance(estimator, MultiOutputRegressor) else [estimator]
        weights = [w for w in map(_coefficients, each) if w is not None]
        return scratchpad | ({"weights": np.hstack(weights)} if weights else {})


def _coefficients(estimator: Any) -> Array | None:
    """Return a linear estimator's weights, features × outputs."""
    weights = getattr(getattr(estimator, "best_estimator_", estimator), "coef_", None)
    return np.atleast_2d(weights).T if isinstance(weights, np.ndarray) else None


def _predict(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    predictions = np.asarray(scratchpad["estimator"].predict(inputs))
    return predictions.reshape(len(inputs), *scratchpad["shape"])


def _classify(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return probabilities, else decision values, else votes; the greatest is `predict`'s guess."""
    estimator, (n_classes,) = scratchpad["estimator"], scratchpad["shape"]
    guesses = np.asarray(estimator.predict(inputs)).ravel().astype(np.intp)
    by_pairs = len(estimator.classes_) > 2 and any(
        getattr(part, "decision_function_shape", None) == "ovo"
        for part in _parts(getattr(estimator, "best_estimator_", estimator))
    )
    if hasattr(estimator, "predict_proba"):
        known, absent = estimator.predict_proba(inputs), 0.0
    elif hasattr(estimator, "decision_function") and not by_pairs:
        known, absent = estimator.decision_function(inputs), -np.inf
        known = np.outer(known, [-0.5, 0.5]) if known.ndim == 1 else known
    else:
        return np.asarray(np.eye(n_classes)[guesses])
    acts = np.full((len(inputs), n_classes), absent)
    acts[:, estimator.classes_] = known
    # Votes, thresholds and Platt scaling let `predict` pass over the most active class. The rivals
    # are then levelled, which keeps each row's sum and, for two classes, the order of the samples.
    for row in np.flatnonzero(acts.argmax(axis=1) != guesses):
        own = acts[row, guesses[row]]
        rivals = acts[row] >= own
        acts[row, rivals] = level = acts[row, rivals].mean()
        acts[row, guesses[row]] += 1e-9 * max(1, abs(level)) / (1 + level - own)
    return acts


def as_model(estimator: Any) -> Model:
    """Return a classifier, a regressor or a pipeline that ends in one as a model."""
    from sklearn.base import is_classifier

    regressor, name = _TrainRegressor(estimator), type(estimator).__name__
    if not hasattr(estimator, "predict"):
        raise InputError(f"{name} cannot predict. Put it before a model, in mvpa.pipeline.")
    settings = regressor.settings()
    if not is_classifier(estimator):
        return Model(name, regressor, _predict, settings=settings)
    train = _TrainClassifier(estimator)
    acts_are: Any = "probabilities" if hasattr(estimator, "predict_proba") else "scores"
    return Model(name, train, _classify, settings=settings, targets="categories", acts_are=acts_are)


class _TrainTransformer(_Trainer):
    def __call__(self, inputs: Array, targets: Array | None, /, **settings: Any) -> dict[str, Any]:
        estimator = self.fresh(**settings)
        if targets is not None:
            targets = targets.reshape(len(targets), -1)
            if targets.shape[1] == 1:
                targets = targets[:, 0]
            elif np.array_equal(targets, np.eye(targets.shape[1])[targets.argmax(axis=1)]):
                targets = targets.argmax(axis=1)
        self.fit(estimator, inputs, targets)
        if hasattr(estimator, "get_support"):
            return {"estimator": estimator, "selected": estimator.get_support(indices=True)}
        return {"estimator": estimator}


def _transform(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    outputs = scratchpad["estimator"].transform(inputs)
    return np.asarray(outputs.toarray() if hasattr(outputs, "toarray") else outputs)


def _back(weights: Array, scratchpad: dict[str, Any]) -> Array:
    estimator = scratchpad["estimator"]
    if hasattr(estimator, "components_"):
        if getattr(estimator, "whiten", False):
            weights = weights / np.sqrt(estimator.explained_variance_)[:, None]
        return np.asarray(estimator.components_.T @ weights)
    return weights if estimator.scale_ is None else weights / estimator.scale_[:, None]


def as_step(transformer: Any) -> Step:
    """Return a transformer as a step."""
    from sklearn.utils import get_tags

    train, kind = _TrainTransformer(transformer), type(transformer)
    if not hasattr(transformer, "transform"):
        raise InputError(f"{kind.__name__} cannot transform, so it cannot be a step.")
    label_free = kind.__module__.startswith(tuple(f"sklearn.{part}." for part in _LABEL_FREE))
    linear = label_free and kind.__name__ in (
        "PCA",
        "TruncatedSVD",
        "StandardScaler",
        "RobustScaler",
    )
    return Step(
        kind.__name__,
        train,
        _transform,
        settings=train.settings(),
        reads_targets=not label_free or get_tags(transformer).target_tags.required,
        selects=hasattr(transformer, "get_support"),
        back=_back if linear else None,
    )
