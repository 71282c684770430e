"""Least squares for the Template model.

As c falls, frames rise above threshold one by one, in the order of A / B. Between two such events
the model is linear in a and a·c, so for a given b one sweep finds the best a and c exactly. That
leaves a search in one dimension, which starts from every peak on a grid of b.
"""

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models._compiled import compiled, inner

#: The starts for b, whose ends are its bounds; B is 0 or more, with a mean of 1.
_LOG_B = np.log(10) * np.linspace(-6, 6, 49)
#: Here the template has no say any more, and a · c alone matters.
_LOWEST_C = -1e6
_GOLDEN = (3 - 5**0.5) / 2
_REFINEMENTS = 24


def fit(match: Array, energy: Array, responses: Array, subtracts: bool, divides: bool) -> Array:
    """Return a, b and c for each output, from stimuli × frames and stimuli × outputs."""
    lit = np.flatnonzero(energy.ravel() > 0)
    ratios = match.ravel()[lit] / energy.ravel()[lit]
    order = np.argsort(-ratios, kind="stable")
    lit, n_frames = lit[order], match.shape[1]
    edges = np.append(ratios[order], min(_LOWEST_C, ratios.min()))
    frames = match.ravel()[lit], energy.ravel()[lit], lit // n_frames, edges
    rows, found = np.ascontiguousarray(responses.T), np.empty((responses.shape[1], 3))
    mvpa.side_by_side(
        lambda part: _search(frames, rows[part], subtracts, divides, _LOG_B, found[part]),
        [slice(start, start + 256) for start in range(0, len(rows), 256)],
    )
    found[:, 0] *= n_frames
    return found.T


@inner
def _best_for(
    frames: tuple[Array, ...], y: Array, b: float, subtracts: bool, u: Array, v: Array
) -> tuple[float, float, float]:
    """Return the sum of squares explained, a and c. A negative b stands for no division.

    `u` and `v` gather each stimulus's sums of A / (b + B) and B / (b + B) over its active frames.
    """
    match, energy, stimuli, edges = frames
    for s in range(len(y)):
        u[s] = v[s] = 0.0
    uu = uv = vv = yu = yv = 0.0
    best = best_a = best_c = 0.0
    for k in range(len(match)):
        s = stimuli[k]
        gain = 1.0 if b < 0 else 1 / (b + energy[k])
        du, dv = match[k] * gain, energy[k] * gain
        uu += du * (2 * u[s] + du)
        vv += dv * (2 * v[s] + dv)
        uv += du * v[s] + dv * (u[s] + du)
        yu += y[s] * du
        yv += y[s] * dv
        u[s] += du
        v[s] += dv
        if not subtracts:
            continue
        peak = (yv * uu - yu * uv) / (yv * uv - yu * vv)
        # An interval's upper end was tried as the lower end of the one before.
        c = peak if edges[k + 1] < peak < edges[k] else edges[k + 1]
        along, power = yu - c * yv, uu - c * (2 * uv - c * vv)
        if power > 1e-9 * uu and along * along > best * power * (1 + 1e-12):
            best, best_a, best_c = along * along / power, along / power, c
    if not subtracts and uu > 0:
        return yu * yu / uu, yu / uu, 0.0
    return best, best_a, best_c


@compiled
def _search(
    frames: tuple[Array, ...],
    responses: Array,
    subtracts: bool,
    divides: bool,
    grid: Array,
    found: Array,
) -> None:
    u, v = np.empty(responses.shape[1]), np.empty(responses.shape[1])
    scores, last = np.empty(len(grid)), len(grid) - 1
    for output in range(len(responses)):
        y, b, best = responses[output], -1.0, -1.0
        if divides:
            for i in range(len(grid)):
                scores[i] = _best_for(frames, y, np.exp(grid[i]), subtracts, u, v)[0]
            for i in range(len(grid)):
                left, right = max(i - 1, 0), min(i + 1, last)
                low, x, high, score = grid[left], grid[i], grid[right], scores[i]
                fall = 2 * score - scores[left] - scores[right]
                is_peak = score >= scores[left] and score >= scores[right]
                for _ in range(_REFINEMENTS if is_peak and fall > 1e-10 * score else 0):
                    trial = x + _GOLDEN * (high - x if high - x > x - low else low - x)
                    tried = _best_for(frames, y, np.exp(trial), subtracts, u, v)[0]
                    if tried > score:
                        x, trial, score = trial, x, tried
                    low, high = (trial, high) if trial < x else (low, trial)
                if score > best:
                    best, b = score, np.exp(x)
        _, a, c = _best_for(frames, y, b, subtracts, u, v)
        found[output, 0], found[output, 1], found[output, 2] = a, b, c
