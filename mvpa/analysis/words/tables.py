"""Tidy tables of what word decoding got right and wrong, from its held-out predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mvpa.analysis.words.vocabulary import Vocabulary
from mvpa.plugin import registry
from mvpa.plugin.contracts import Perfmet
from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array, Regressors
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.results import Iteration, Results
from mvpa.validation.scoring import score_fold, score_one, total


def _study(results: Results, subj: Subject | None) -> tuple[Subject, Regressors]:
    """Return the subject that was analysed, and its features."""
    if not isinstance(results, Results):
        raise InputError(f"Expected the results of words.decode, not {type(results).__name__}.")
    if results.direction != "decode" or results.confusion is not None:
        raise InputError("These tables need results that predict words' features from patterns.")
    if subj is None:
        if results.problem is None:
            raise InputError("Stored results do not hold their subject. Give it as subj=.")
        return results.problem.subject, results.problem.regressors
    check_subject(subj)
    name: Any = results.created.arguments.get("regressors")
    features = subj.regressors[subj.regressors_name(name)]
    for fold in results.iterations:
        inside = max(fold.train_idx.max(), fold.test_idx.max()) < subj.n_samples
        if not (inside and np.array_equal(features.data[fold.test_idx], fold.targets)):
            raise InputError("subj has other regressors than these results were tested on.")
    return subj, features


def _arrays(features: Regressors, fold: Iteration) -> list[Array]:
    """Return a fold's acts, targets and training targets, each samples × features."""
    arrays = fold.acts, fold.targets, features.data[fold.train_idx]
    return [array.reshape(len(array), -1) for array in arrays]


def feature_errors(results: Results, *, subj: Subject | None = None) -> Any:
    """Tabulate how well each semantic feature is predicted.

    Here and in the other tables, `subj` is needed only for results that were stored.

    Returns
    -------
    DataFrame
        A row for each ``feature``, with its ``rmse`` and ``r2`` over all folds' predictions, and
        ``baseline_rmse``: the error of predicting each fold's training mean.
    """
    import pandas

    features = _study(results, subj)[1]
    folds = (_arrays(features, fold) for fold in results.iterations)
    parts = [(a, t, np.broadcast_to(known.mean(axis=0), t.shape)) for a, t, known in folds]
    acts, targets, means = (np.concatenate(part) for part in zip(*parts, strict=True))

    def each(name: str, predictions: Array) -> Any:
        return score_one(registry.perfmet(name), predictions, targets, targets)["output_perfs"]

    named = len(results.conditions) == targets.shape[1]
    return pandas.DataFrame(
        {
            "feature": results.conditions if named else range(targets.shape[1]),
            "rmse": np.sqrt(each("mse", acts)),
            "baseline_rmse": np.sqrt(each("mse", means)),
            "r2": each("r2", acts),
        }
    )


def ranks(
    results: Results,
    candidates: Any = None,
    *,
    distance: str = "cosine",
    subj: Subject | None = None,
) -> Any:
    """Rank each test sample's word among the scanned words and any others.

    Parameters
    ----------
    results : Results
    candidates : mapping from word to features, table with words as its index, or array, optional
        More words, which need not have been scanned.
    distance : {"cosine", "correlation", "euclidean"}
        As for the perfmet ``rank``.
    subj : Subject, optional

    Returns
    -------
    DataFrame
        A row for each ``fold`` and test ``sample``: its ``word``, that word's ``rank`` (1 is the
        nearest, and tied words share their places) among ``n_candidates``, and the nearest
        candidate, ``guess``, which is missing if all tie.
    """
    import pandas

    (subj, features), folds = _study(results, subj), results.iterations
    used = np.unique(np.concatenate([np.r_[fold.train_idx, fold.test_idx] for fold in folds]))
    vocabulary = Vocabulary.of(subj, features, used, candidates)
    perfmet = registry.perfmet("rank", candidates=vocabulary.features, distance=distance)
    said = [score_one(perfmet, *_arrays(features, fold)) for fold in folds]
    samples = np.concatenate([fold.test_idx for fold in folds])

    def joined(key: str) -> Array:
        return np.concatenate([scores[key] for scores in said])

    return pandas.DataFrame(
        {
            "fold": np.repeat(range(len(folds)), [len(fold.test_idx) for fold in folds]),
            "sample": samples,
            "word": vocabulary.words[vocabulary.shown[samples]],
            "rank": joined("ranks"),
            "n_candidates": joined("n_candidates"),
            "guess": np.append(vocabulary.words, np.array([None]))[joined("guesses")],
        }
    )


def confusions(
    results: Results,
    candidates: Any = None,
    *,
    distance: str = "cosine",
    subj: Subject | None = None,
) -> Any:
    """Tabulate which words are taken for which, the commonest mistake first.

    The arguments are those of `ranks`.

    Returns
    -------
    DataFrame
        A row for each ``word`` and wrong ``guess``, with its ``count`` and its ``share`` of the
        word's tests.
    """
    table = ranks(results, candidates, distance=distance, subj=subj)
    wrong = table[table["word"] != table["guess"]]
    counts = wrong.groupby(["word", "guess"]).size().reset_index(name="count")
    counts["share"] = counts["count"] / counts["word"].map(table["word"].value_counts())
    return counts.sort_values("count", ascending=False, kind="stable", ignore_index=True)


def accuracy_by_features(
    results: Results,
    counts: Iterable[int] | None = None,
    *,
    perfmet: Any = "pairwise",
    draws: int = 50,
    seed: int = 0,
    subj: Subject | None = None,
) -> Any:
    """Score the predictions again on random sets of the semantic features.

    The sets are random because the best features, if the test words chose them, would score
    above chance even on noise.

    Parameters
    ----------
    results : Results
    counts : sequence of int, optional
        The sizes of the sets; by default they double, up to all the features.
    perfmet : name or Perfmet
    draws : int
        How many sets of each size.
    seed : int
    subj : Subject, optional

    Returns
    -------
    DataFrame
        A row for each size: ``n_features``, the mean ``accuracy``, and its ``sd`` over the sets.
    """
    import pandas

    features, metric = _study(results, subj)[1], registry.resolve(Perfmet, perfmet)
    metric.check_ready(False)
    if metric.settings.get("candidates") is not None:
        raise InputError("accuracy_by_features compares held-out words, and takes no candidates.")
    n_features, draws = features.data[0].size, check_count("draws", draws, 2)
    if counts is None:
        counts = [*(2**i for i in range(2, (n_features - 1).bit_length())), n_features]
    if not isinstance(counts, Iterable):
        raise InputError(f"counts must be a list of numbers to compare, not {counts!r}.")
    rng, rows = np.random.default_rng(check_count("seed", seed)), []
    orders = rng.permuted(np.tile(np.arange(n_features), (draws, 1)), axis=1)
    for count in counts:
        if check_count("Each count", count, 1) > n_features:
            raise InputError(f"There are {n_features} features, so {count} cannot be drawn.")
        parts = []
        for fold in results.iterations:
            arrays = _arrays(features, fold)[: 2 + metric.needs_training]
            drawn = [array[:, orders[:, :count]].swapaxes(0, 1) for array in arrays]
            parts.append(score_fold(metric, drawn[0], drawn[1], drawn[-1]))
        scores = total(metric, parts).perf
        rows.append({"n_features": count, "accuracy": scores.mean(), "sd": scores.std(ddof=1)})
    return pandas.DataFrame(rows)
