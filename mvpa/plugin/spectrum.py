"""The hat matrices of many values of a setting, from one decomposition. Provisional."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One fold of a linear smoother, for several values of its path's setting.

    For the i-th value and any targets Y, ``acts = (left * gains[i]) @ right @ Y``. Outputs
    therefore never mix but in `finishes`, and the engine may take them in batches.

    A path's ``spectra(train_inputs, test_inputs, n_outputs, values, **other_settings)`` yields
    these, each for the next few values. It yields none if the settings make the model depend on
    the labels.

    Attributes
    ----------
    left : array, test samples × rank
    gains : array, values × rank
    right : array, rank × training samples, or rank × features if `primal`
    primal : bool
        Whether `right` multiplies ``X.T @ Y`` instead of Y.
    centred : bool
        Whether the training mean is first taken from Y and, without `finishes`, added to the acts.
    penalised : bool
        Whether the model is least squares under a penalty that ignores the samples. Leaving
        samples out then has a closed form.
    finishes : sequence of callable, optional
        For each value, a last step like a `Hat`'s. With ``Z = right @ Y``, its products are
        ``(Z.T * gains[i]) @ Z``.
    """

    left: Array
    gains: Array
    right: Array
    _: KW_ONLY
    primal: bool = False
    centred: bool = False
    penalised: bool = False
    finishes: Sequence[Callable[[Array, Array, Array], Array]] | None = None
