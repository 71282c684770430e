"""Many small folds of penalised least squares, from one fit to all the samples.

With H the hat matrix of all samples and M = I − H, the model that is trained without the samples
``out`` misses them by ``inv(M[out, out]) @ (M @ Y)[out]``.
"""

import numpy as np

from mvpa.plugin.pipeline import train
from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.runtime.workers import SPARE_BYTES, slices
from mvpa.subject.blocks import members
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array
from mvpa.validation.problem import Problem
from mvpa.validation.spectral import NotLinearError, has_spectra, on_samples, own_value, spectra
from mvpa.validation.splits import TEST, TRAIN

#: Fewer folds than this are as quick to train one by one.
_MANY_FOLDS = 24


def _residual_maker(problem: Problem, source: Source, n_outputs: int) -> Array:
    model = problem.pipeline.model
    inputs = Samples(Source(source.flat[source.rows].astype(np.float64), shared=True))
    _, spectrum = next(spectra(model, inputs, inputs, n_outputs, [own_value(model)]))
    if not spectrum.penalised:
        raise NotLinearError
    hat = (spectrum.left * spectrum.gains[0]) @ on_samples(spectrum, inputs)
    return np.asarray(np.eye(len(hat)) - hat - spectrum.centred / len(hat))


def suits(problem: Problem, source: Source) -> bool:
    """Whether the folds are many and small, and a model that is not tuned may have the form."""
    n_folds, n = problem.folds.shape
    if problem.pipeline.steps or not has_spectra(problem.pipeline) or n_folds < _MANY_FOLDS:
        return False
    fits = 8 * (n * source.flat.shape[1] + 5 * n**2 + 2 * problem.targets.size) <= SPARE_BYTES
    return bool(fits and 8 * (problem.folds != TRAIN).sum(axis=1).max() <= n)


def leave_out(problem: Problem, source: Source, targets: Array) -> list[tuple[Array, Array]] | None:
    """Return groups of like folds, or None if the closed form fails or loses too many digits.

    Each group has its folds' numbers and their test samples' acts, with a first axis of folds.
    """
    flat = targets.reshape(len(targets), -1).astype(np.float64)
    tested, out = problem.folds == TEST, problem.folds != TRAIN
    order = np.argsort(2 - tested.astype(np.int8) - out, axis=1, kind="stable")
    sizes = out.sum(axis=1) * len(flat) + tested.sum(axis=1)
    groups, worst = [], (-1.0, 0, flat[:0])
    try:
        maker = _residual_maker(problem, source, flat.shape[1])
        residuals = maker @ flat
        for size, like in members(sizes).items():
            n_out, n_tested = divmod(int(size), len(flat))
            for part in slices(len(like), 2**16 // (n_out * (n_out + flat.shape[1]))):
                rows = order[like[part], :n_out]
                inverses = np.linalg.inv(maker[rows[:, :, None], rows[:, None]])[:, :n_tested]
                acts = flat[rows[:, :n_tested]]
                acts -= inverses @ residuals[rows]
                groups.append((like[part], acts.reshape(*acts.shape[:2], *targets.shape[1:])))
                gains = np.abs(inverses).max(axis=(1, 2))
                if gains.max() > worst[0]:
                    worst = gains.max(), like[part][gains.argmax()], acts[gains.argmax()]
        # The fold that magnifies rounding most is also trained in the plain way.
        fit, held = problem.splits[worst[1]]
        inputs = Samples(source)
        plain = train(problem.pipeline, inputs[fit], targets[fit]).test(inputs[held])
    except NotLinearError, InputError, np.linalg.LinAlgError:
        return None
    plain = plain.reshape(len(held), -1)
    digits = 1e-9 if source.is_precise(len(flat) <= source.flat.shape[1]) else 3e-5
    close = np.abs(plain - worst[2]).max() <= digits * np.abs(flat - flat.mean(axis=0)).max()
    return groups if close else None
