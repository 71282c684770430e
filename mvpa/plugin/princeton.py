"""Train/test pairs in the conventions of the Princeton MVPA toolbox."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False)
class PrincetonPair:
    """Gives a ported pair its arrays as features × timepoints, in float64 as MATLAB would."""

    train_function: Callable[..., Any]
    test_function: Callable[..., Any]

    def train(self, inputs: Array, targets: Array, **args: Any) -> dict[str, Any]:
        """Call ``train(trainpats, traintargs, args)``."""
        learnt = self.train_function(_turned(inputs), _turned(targets), args)
        entries = learnt if isinstance(learnt, dict) else {"learnt": learnt, "_wrapped": True}
        return {**entries, "_shape": targets.shape[1:]}

    def test(self, inputs: Array, scratchpad: dict[str, Any]) -> Array:
        """Call ``test(testpats, testtargs, scratchpad)``, with NaN for the targets."""
        wrapped, shape = "_wrapped" in scratchpad, scratchpad["_shape"]
        hidden = np.full((int(np.prod(shape)), len(inputs)), np.nan)
        given = scratchpad["learnt"] if wrapped else scratchpad
        result = self.test_function(_turned(inputs), hidden, given)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("test must return the pair (acts, scratchpad).")
        acts: Array = np.atleast_2d(result[0])
        if acts.shape != hidden.shape:
            raise ValueError(
                f"acts must be conditions × timepoints, {hidden.shape}, not {acts.shape}."
            )
        scratchpad.update({"learnt": result[1]} if wrapped else result[1])
        return acts.T.reshape(len(inputs), *shape)


def _turned(array: Array) -> Array:
    return np.asarray(array.reshape(len(array), -1).T, dtype=np.float64)
