"""Predict words' semantic features from patterns, with whole words held out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.analysis.arguments import check_keywords
from mvpa.analysis.words.vocabulary import Vocabulary, word_numbers
from mvpa.plugin import registry
from mvpa.plugin.contracts import Perfmet
from mvpa.plugin.pipeline import pipeline
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, PeekingError
from mvpa.subject.objects import Array, Selector
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation import splits
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.design import Design
from mvpa.validation.results import Results


def decode(
    subj: Subject,
    model: Any = "ridge",
    *,
    components: Any = None,
    candidates: Any = None,
    k: int = 5,
    folds: Any = None,
    perfmet: Any = None,
    regressors: str | None = None,
    allow_peeking: bool = False,
    **options: Any,
) -> Results:
    """Cross-validate a model from patterns to the features of words that it never trained on.

    Parameters
    ----------
    subj : Subject
        Its regressors are the features of each sample's word, and its ``items`` name the words.
        Samples with equal features count as one word.
    model : name, Model or Pipeline
        Such as ``"ridge"`` or ``"lasso"``, whose penalties are tuned unless given.
    components : int or Tune, optional
        First reduce the patterns to this many principal components, in each fold.
    candidates : mapping from word to features, table with words as its index, or array, optional
        More words, which need not have been scanned. With them ``rank`` and ``top_k`` are scored
        too, among these and the scanned words.
    k : int
        For ``top_k``.
    folds : as for `cross_validate`
        By default a share of the words is held out, and a run with it if words recur across runs.
    perfmet : as for `cross_validate`
        By default ``pairwise``, ``match`` and ``r2``. The first tunes the model.
    allow_peeking : bool
        Run, and mark the result, even if a fold trains on a word that it tests.
    **options
        The other arguments of `cross_validate`, such as ``permutations``.

    Returns
    -------
    Results
    """
    check_subject(subj)
    check_keywords(options, decode, cross_validate)
    held = subj.regressors[subj.regressors_name(regressors)]
    if held.categorical or options.get("direction", "decode") != "decode":
        raise InputError(
            "Word decoding predicts each word's semantic features from the pattern. Give them as "
            "regressors=, and the words as items=."
        )
    subj = _with_words(subj, word_numbers(held.data))
    design = Design.of(subj, held)
    array = splits.as_folds(subj, design, folds, options.get("seed", 0))
    vocabulary = Vocabulary.of(subj, held, np.flatnonzero(design.active), candidates)
    leak = splits.divided(array, vocabulary.shown)
    if leak and not allow_peeking:
        word = vocabulary.words[vocabulary.shown[leak[1]]]
        raise PeekingError(
            f"Fold {leak[0]} trains on the word {word!r} and tests on it, so recognising it would "
            "pass for decoding its meaning. Use the default folds, or mvpa.folds.k_fold or "
            "leave_two_out; or pass allow_peeking=True."
        )
    if perfmet is None:
        perfmet = ["pairwise", "match", "r2"] if held.data[0].size > 1 else ["pairwise", "r2"]
    perfmets = list(perfmet) if isinstance(perfmet, list | tuple) else [perfmet]
    if candidates is not None:
        perfmets = _among(perfmets, vocabulary.features, k)
    if components is not None:
        model = pipeline(registry.step("pca", components=components), model)
    options |= {"folds": folds, "regressors": regressors, "allow_peeking": allow_peeking}
    results = cross_validate(subj, model, perfmet=perfmets, **options)
    if not leak:
        return results
    note = "The folds train on the words that they test."
    return replace(results, peeked=True, warnings=(*results.warnings, note))


def _among(given: list[Any], candidates: Array, k: int) -> list[Perfmet]:
    """Hand the candidates to each perfmet that takes some, and add rank and top-k if absent."""
    perfmets = [registry.resolve(Perfmet, perfmet) for perfmet in given]
    open_names = {p.name for p in perfmets if p.settings.get("candidates") is None}
    perfmets += [registry.perfmet(name) for name in ("rank", "top_k") if name not in open_names]

    def informed(perfmet: Perfmet) -> Perfmet:
        offered = {"candidates": candidates, "k": k} if "candidates" in perfmet.defaults else {}
        unset = [n for n in offered if n in perfmet.defaults and perfmet.settings.get(n) is None]
        return perfmet.with_settings(**{name: offered[name] for name in unset})

    return list(map(informed, perfmets))


def _with_words(subj: Subject, words: Array) -> Subject:
    """Return a subject whose items keep each word whole."""
    items = subj.selectors.get("items")
    names: tuple[str, ...] = ()
    if items is not None and not items.is_group and (items.data >= 0).all():
        first = items.data[np.unique(words, return_index=True)[1]]
        if (first[words] == items.data).all():
            return subj
        if len(np.unique(first)) == len(first):
            words, names = first[words], items.names
    created = record("words.decode", items="samples with equal features")
    selector = Selector(words, names, from_events=True, created=created)
    return subj.updated(created, selectors={"items": selector})


def accuracy_by_components(
    subj: Subject, components: Iterable[int], model: Any = "lasso", **options: Any
) -> Any:
    """Decode with each number of principal components in turn, on the same folds.

    The best row is an optimistic score, since the test words chose it. For a score to report,
    give `decode` ``components=mvpa.Tune([...])``.

    Parameters
    ----------
    subj, model, **options
        As for `decode`.
    components : sequence of int

    Returns
    -------
    DataFrame
        A row for each number: ``components``, a column for each perfmet and, with permutations,
        ``p``.
    """
    import pandas

    if not isinstance(components, Iterable) or not (counts := list(components)):
        raise InputError(f"components must be a list of numbers to compare, not {components!r}.")
    rows = []
    for count in counts:
        results = decode(subj, model, components=count, **options)
        tested = {} if results.p is None else {"p": results.p}
        rows.append({"components": count, **results.total_perfs, **tested})
    return pandas.DataFrame(rows)
