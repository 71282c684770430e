"""What every perfmet must do."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mvpa.analysis.conformance.trial import STANDARD_ERRORS, Trial, agree, guarded, repeats
from mvpa.plugin.contracts import Perfmet
from mvpa.plugin.declarations import Tally
from mvpa.subject.objects import Array
from mvpa.validation.scoring import score_one

_DRAWS = 60


def check_perfmet(perfmet: Perfmet, trial: Trial) -> Iterator[str]:
    """Yield the name of each check as the perfmet passes it."""
    fit, held = trial.split if not perfmet.pooled else (trial.split[0], slice(None))
    targets, trained_on = trial.targets[held], trial.targets[fit]
    rng, count = np.random.default_rng(0), 2 + perfmet.needs_training

    def like(values: Array) -> Array:
        """Return acts near some targets: probabilities for categories, and positive for counts."""
        weights = rng.dirichlet(np.ones(len(targets)), len(targets))
        return np.asarray(0.7 * values + 0.3 * np.tensordot(weights, targets, 1))

    def score(acts: Array) -> dict[str, Any]:
        return score_one(perfmet, acts, targets, trained_on)

    def merit(value: Any) -> Any:
        return value if perfmet.greater_is_better else -value

    noise = [like(targets[rng.permutation(len(targets))]) for _ in range(_DRAWS)]
    given = (noise[0], targets, trained_on)[:count]
    guarded(perfmet, "score", perfmet.score, *given, **perfmet.settings)
    first = score(noise[0])
    if np.ndim(first.get("output_perfs", [])) == 0:
        raise perfmet.fault('must keep an array under "output_perfs".')
    yield from ("shapes", "inputs untouched")
    scores = np.array([score(acts)["perf"] for acts in noise])
    repeats(perfmet, first["perf"], scores[0])
    yield "determinism"
    good = score(like(targets))["perf"]
    if not merit(good) > merit(scores.mean()):
        raise perfmet.fault(
            f"has greater_is_better={perfmet.greater_is_better}, but scores {good:.3g} for nearly "
            f"right acts and {scores.mean():.3g} for noise."
        )
    yield "greater_is_better"
    if perfmet.chance is not None:
        chance = perfmet.chance
        if callable(chance):
            chance = perfmet.call(chance, targets, **perfmet.settings)
        # Chance is the best that ignorance can do: by guessing, or by always giving the mean.
        flat = score(np.broadcast_to(targets.mean(axis=0), targets.shape))["perf"]
        level = merit(np.fmax(merit(scores.mean()), merit(flat)))
        slack = STANDARD_ERRORS * scores.std() / np.sqrt(_DRAWS) + 0.02 * abs(good - level)
        if abs(level - chance) > slack:
            raise perfmet.fault(f"declares a chance of {chance:.3g}, but noise scores {level:.3g}.")
        yield "chance on noise"
    problems = [
        np.array(noise[:3]),
        np.array([targets[rng.permutation(len(targets))] for _ in "123"]),
    ]
    problems.append(np.array([trained_on] * 3))
    plain = [score_one(perfmet, *arrays) for arrays in zip(*problems, strict=True)]
    if perfmet.tally is not None:
        yield from _tally(perfmet, perfmet.tally, problems[:count], plain)
    if perfmet.hit_weights is not None:
        guesses, labels = (array.argmax(axis=2) for array in problems[:2])
        weights = perfmet.call(perfmet.hit_weights, labels, **perfmet.settings)
        hits = perfmet.call(lambda: np.sum(weights * (guesses == labels), axis=1))
        agree(perfmet, hits, [p["perf"] for p in plain], "declares hit_weights that miss its score")
        yield "hit_weights"


def _tally(
    perfmet: Perfmet, tally: Tally, problems: list[Array], plain: list[dict[str, Any]]
) -> Iterator[str]:
    def add(samples: slice) -> Array:
        arrays = [array[:, samples] for array in problems[:2]] + problems[2:]
        return np.asarray(guarded(perfmet, "tally", tally.add, *arrays, **perfmet.settings))

    def holds(sums: Array, fault: str) -> Mapping[str, Array]:
        finished: Mapping[str, Array] = perfmet.call(tally.finish, sums)
        for key in {"perf", "output_perfs"}.intersection(plain[0]):
            agree(perfmet, finished.get(key), [p[key] for p in plain], f"declares a tally {fault}")
        return finished

    sums = add(slice(None))
    finished = holds(sums, "that misses its plain scores")
    if perfmet.pooled:
        holds(add(slice(0, 7)) + add(slice(7, None)), "whose sums do not add over folds")
    yield "tally"
    if tally.squares:
        acts, y = (a.reshape(*a.shape[:2], -1).astype(np.float64) for a in problems[:2])
        wanted = np.stack([y**0, (y - acts) ** 2, y, y**2], axis=1).sum(axis=2)
        agree(perfmet, sums, wanted, "declares squares, but has other sums")
        mean = np.nanmean(finished.get("output_perfs", [[np.inf]]), axis=1)
        agree(perfmet, mean, finished["perf"], "declares squares, but is not its outputs' mean")
        yield "tally.squares"
