"""Score a batch of spheres through what a model declares: `Batch` or `Evidence`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from mvpa.plugin.contracts import Model, Perfmet
from mvpa.plugin.declarations import Batch
from mvpa.plugin.pipeline import checked_acts
from mvpa.subject.objects import Array
from mvpa.validation.scoring import score_fold, total


class DeclinedError(Exception):
    """The model leaves this batch to the plain loop."""


def fold_answers(model: Model, batch: Batch) -> Iterator[Array]:
    """Yield each fold's acts, spheres × scrambles × test samples × outputs, or its guesses."""
    answer = model.batch and model.call(model.batch, batch, **model.settings)
    if answer is None:
        return _by_evidence(model, batch)
    answer, ends = np.asarray(answer), np.cumsum([len(held) for _, held in batch.splits])
    shape = (len(batch.starts) - 1, len(_stacked(batch)), int(ends[-1]))
    if not (batch.guesses_suffice and answer.dtype.kind in "iu" and answer.shape == shape):
        answer = checked_acts(model, answer, (*shape, batch.n_outputs))
    return iter(np.split(answer, ends[:-1], axis=2))


def declared_acts(model: Model, batch: Batch) -> Array | None:
    """Return spheres × scrambles × tested × outputs; None if the model leaves the batch alone."""
    try:
        return np.concatenate(list(fold_answers(model, batch)), axis=2)
    except DeclinedError:
        return None


def _stacked(batch: Batch) -> Array:
    return batch.targets if batch.labels is None else batch.labels


def compacted(inputs: Array, members: Array) -> tuple[Array, Array]:
    """Return only the rows of `inputs` that are members, and the members' places among them."""
    needed = np.zeros(len(inputs), dtype=bool)
    needed[members] = True
    if needed.all():
        return inputs, members
    return inputs[needed], (np.cumsum(needed, dtype=np.int32) - 1).take(members)


def _by_evidence(model: Model, batch: Batch) -> Iterator[Array]:
    if model.evidence is None:
        raise DeclinedError
    inputs, members = compacted(batch.inputs, batch.members)
    ones = np.ones(len(members), dtype=np.float32)
    adder = sparse.csr_array((ones, members, batch.starts), (len(batch.starts) - 1, len(inputs)))
    every_target = batch.targets.astype(inputs.dtype) if batch.values is None else batch.values
    for fit, held in batch.splits:
        acts = []
        for targets in every_target:
            arrays = inputs.take(fit, axis=1).T, targets[fit], inputs.take(held, axis=1).T
            evidence = model.call(model.evidence, *arrays, **model.settings)
            if evidence is None:
                raise DeclinedError
            if len(evidence.terms) != len(inputs):
                raise model.fault(f"gave evidence for {len(evidence.terms)} of {len(inputs)} rows.")
            sums = adder @ evidence.terms.reshape(len(inputs), -1)
            sums = sums.reshape(len(sums), *evidence.terms.shape[1:])
            found = model.call(evidence.finish, sums) if evidence.finish else sums
            acts.append(checked_acts(model, found, (len(sums), len(held), batch.n_outputs)))
        yield acts[0][:, None] if len(acts) == 1 else np.stack(acts, axis=1)


def counts_hits(perfmets: Sequence[Perfmet]) -> bool:
    """Whether guesses are all that the perfmets need."""
    return all(perfmet.hit_weights is not None for perfmet in perfmets)


def score_answers(
    perfmets: Sequence[Perfmet], batch: Batch, answers: Iterable[Array], shape: tuple[int, ...]
) -> Array:
    """Return perfmets × spheres × scrambles, given the shape of one sample's targets."""
    if batch.guesses_suffice:
        assert batch.labels is not None
        hits = [
            (answer if answer.ndim == 3 else answer.argmax(axis=3)) == batch.labels[:, held]
            for answer, (_, held) in zip(answers, batch.splits, strict=True)
        ]
        return np.array([_count(perfmet, batch, hits) for perfmet in perfmets])
    targets, folds = batch.targets, []
    needs_training = any(perfmet.needs_training for perfmet in perfmets)
    for acts, (fit, held) in zip(answers, batch.splits, strict=True):
        arrays = (
            np.ascontiguousarray(acts).reshape(-1, len(held), *shape),
            _for_each_sphere(targets[:, held], len(acts), shape),
            _for_each_sphere(targets[:, fit], len(acts), shape) if needs_training else None,
        )
        folds.append([score_fold(perfmet, *arrays) for perfmet in perfmets])
    totals = [total(p, [fold[i] for fold in folds]).perf for i, p in enumerate(perfmets)]
    return np.reshape(totals, (len(perfmets), -1, len(targets)))


def _for_each_sphere(targets: Array, n_spheres: int, shape: tuple[int, ...]) -> Array:
    repeated = np.broadcast_to(targets, (n_spheres, *targets.shape))
    return repeated.reshape(-1, targets.shape[1], *shape)


def _count(perfmet: Perfmet, batch: Batch, hits: list[Array]) -> Array:
    """Weigh whole counts of hits, so that equal counts always give equal scores."""
    key = ("hit weights", perfmet.name)
    if key not in batch.shared:
        batch.shared[key] = _alike(perfmet, batch)
    joined = np.concatenate(hits, axis=2).view(np.uint8)
    scores = np.zeros(joined.shape[:2])
    for samples, weights in batch.shared[key]:
        part = joined if len(samples) == joined.shape[2] else joined[:, :, samples]
        counts = part.sum(axis=2, dtype=np.min_scalar_type(len(samples)))
        with np.errstate(divide="ignore"):
            scores += counts / (1 / weights)
    return scores


def _alike(perfmet: Perfmet, batch: Batch) -> list[tuple[Array, Array]]:
    """Group the tested samples whose hits weigh alike; give each group's weight by scramble."""
    assert batch.labels is not None
    assert perfmet.hit_weights is not None
    parts = [batch.labels[:, held] for _, held in batch.splits]
    parts = [np.hstack(parts)] if perfmet.pooled else parts
    weights = [perfmet.call(perfmet.hit_weights, part, **perfmet.settings) for part in parts]
    groups: dict[bytes, list[int]] = {}
    columns = np.hstack(weights).T / len(parts)
    for sample, column in enumerate(columns):
        groups.setdefault(column.tobytes(), []).append(sample)
    return [(np.array(samples), columns[samples[0]]) for samples in groups.values()]
