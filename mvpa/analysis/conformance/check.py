"""Hold a plugin to its contract."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from mvpa.analysis.arguments import check_keywords
from mvpa.analysis.conformance.models import check_model
from mvpa.analysis.conformance.perfmets import check_perfmet
from mvpa.analysis.conformance.scramblers import check_scrambler
from mvpa.analysis.conformance.steps import check_step
from mvpa.analysis.conformance.trial import Trial, examples
from mvpa.plugin.contracts import Model, Plugin, Step
from mvpa.plugin.estimators import is_estimator
from mvpa.plugin.pipeline import as_pipeline
from mvpa.plugin.registry import registry, resolve
from mvpa.subject.errors import AnalysisWarning, InputError, PluginError, check_option
from mvpa.subject.subject import Subject
from mvpa.validation.problem import pose

_CHECKS: dict[str, Callable[[Any, Trial], Iterator[str]]] = {
    "model": check_model,
    "step": check_step,
    "perfmet": check_perfmet,
    "scrambler": check_scrambler,
}


def check_plugin(plugin: Any, subject: Subject | None = None, **options: Any) -> tuple[str, ...]:
    """Raise a `PluginError` if a model, step, perfmet or scrambler breaks its contract.

    The checks cover shapes, untouched inputs, determinism, answers that do not depend on the rest
    of the test batch, chance on noise, and each declaration against the plain functions.

    Parameters
    ----------
    plugin : name, plugin, Pipeline or scikit-learn estimator
        With values for any settings that need them. Every plugin of that name is checked, and
        every stage of a pipeline.
    subject : Subject, optional
        Small data to check with. By default several are simulated, wide and tall, of categories
        and of counts, in both directions; the plugin may refuse some with an `InputError`.
    **options
        ``direction``, ``folds``, ``pattern`` or ``regressors`` for `subject`.

    Returns
    -------
    tuple of str
        The checks that it passed.
    """
    check_keywords(options, pose, but=("perfmet", "n_jobs", "validate"))
    if options and subject is None:
        raise InputError(f"{next(iter(options))}= describes a subject, so give one as well.")
    passed: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AnalysisWarning)
        trials = examples() if subject is None else [Trial.of("your subject", subject, **options)]
        for each in _plugins(plugin):
            passed += _check(each, trials)
    return tuple(dict.fromkeys(passed))


def _plugins(given: Any) -> list[Plugin]:
    if isinstance(given, Plugin):
        return [given]
    if isinstance(given, str):
        kinds = registry().entries.values()
        check_option("plugin", given, sorted({name for entries in kinds for name in entries}))
        return [entries[given].plugin for entries in kinds if given in entries]
    if is_estimator(given):
        return [resolve(Model, given) if hasattr(given, "predict") else resolve(Step, given)]
    return list(as_pipeline(given).stages)


def _check(plugin: Plugin, trials: list[Trial]) -> list[str]:
    passed: list[str] = []
    refusals = []
    unsuited = {"categories": False, "continuous": True}.get(plugin.targets)
    for trial in [t for t in trials if t.is_categorical(plugin) != unsuited] or trials:
        done = len(passed)
        try:
            plugin.check_ready(trial.is_categorical(plugin))
            for name in _CHECKS[plugin.kind](plugin, trial):
                passed.append(name)
        except InputError as error:
            if len(passed) > done:
                raise plugin.fault(
                    f"took {trial.name}, but refused it after the check of {passed[-1]}: {error}"
                ) from error
            refusals.append(error)
        except PluginError as error:
            error.args = (f"{error} (checked with {trial.name})",)
            raise
    if not passed:
        raise InputError(
            f"The {plugin.kind} {plugin.name!r} refused all the data that it was offered. Give it "
            f"its settings, or give check_plugin a subject that suits it. It said: {refusals[0]}"
        ) from refusals[0]
    return passed
