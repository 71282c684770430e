"""The words among which a prediction chooses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, listed
from mvpa.subject.objects import Array, Regressors, as_floats
from mvpa.subject.subject import Subject


def word_numbers(features: Array) -> Array:
    """Number the different rows in the order in which they first come."""
    numbers: dict[bytes, int] = {}
    # Adding zero turns -0.0 into 0.0.
    rows = features.astype(np.float32) + np.float32(0)
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The scanned words, then the other candidates.

    Attributes
    ----------
    words : array of str
    features : array, words × features
    shown : int array
        The word of each of the subject's samples; -1 for one that takes no part.
    """

    words: Array
    features: Array
    shown: Array

    @classmethod
    def of(
        cls, subj: Subject, regressors: Regressors, samples: Array, candidates: Any = None
    ) -> Vocabulary:
        """Gather the words of some samples, and add the candidates that differ from them."""
        features = regressors.data[samples].reshape(len(samples), -1)
        numbers = word_numbers(features)
        firsts = np.unique(numbers, return_index=True)[1]
        shown = np.full(subj.n_samples, -1)
        shown[samples] = numbers
        items = subj.selectors.get("items")
        values = numbers[firsts] if items is None else items.data[samples[firsts]]
        names = items.names if items else ()
        words = [names[value] if names and value >= 0 else str(value) for value in values]
        features = features[firsts]
        if candidates is not None:
            more, others = _named(candidates, regressors.names, features.shape[1])
            numbers = word_numbers(np.vstack([features, others]))[len(words) :]
            scanned = {word: number for number, word in enumerate(words)} if names else {}
            pairs = zip(more, numbers, strict=True)
            if differ := [word for word, number in pairs if scanned.get(word, number) != number]:
                raise InputError(
                    f"The candidates give {listed(differ, 5)} other features than the regressors "
                    "do. Take both from one source, and scale them alike."
                )
            new = np.flatnonzero(numbers >= len(words))
            words, features = words + [more[i] for i in new], np.vstack([features, others[new]])
        return cls(np.array(words, dtype=object), features, shown)


def _named(candidates: Any, names: tuple[str, ...], size: int) -> tuple[list[str], Array]:
    words = None
    if isinstance(candidates, Mapping):
        words, candidates = list(candidates), list(candidates.values())
    elif hasattr(candidates, "columns"):
        words, table = list(candidates.index), candidates.rename(columns=str)
        candidates = table[list(names)] if set(names) <= set(table.columns) else table
    features = as_floats(candidates, "The candidates")
    if features.ndim < 2 or features[:1].size != size:
        raise InputError(
            f"The candidates are shaped {features.shape}, but must be words × {size} features, "
            "like the regressors."
        )
    features = features.reshape(len(features), -1)
    labels = [str(w) for w in words] if words else [f"candidate {i}" for i in range(len(features))]
    if bad := [labels[i] for i in np.flatnonzero(~np.isfinite(features).all(axis=1))]:
        raise InputError(f"The features of {listed(bad)} hold NaN or infinity. Leave them out.")
    return labels, features
