"""Turn a fold's hats into the answers for many scrambles, with spheres side by side in lanes.

A scramble's one-hot targets are sums of the basis's columns, so its acts take one addition for
each column, where a matrix product would take one for each column and class. `classes` is
scrambles × columns: the class that a column counts towards, or −1.
"""

import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import compiled, inner
from mvpa_plugins.models._lanes import full, if_greater, load, store


@inner
def _by_class(classes: Array, totals: Array, n_classes: int, lanes: int) -> tuple[Array, ...]:
    """Sort the columns that train by class; return their places in a row, bounds and counts."""
    n_scrambles, n_columns = classes.shape
    places = np.empty((n_scrambles, n_columns), np.uint32)
    bounds = np.zeros((n_scrambles, n_classes + 2), np.uint32)
    counts = np.zeros((n_scrambles, n_classes))
    for r in range(n_scrambles):
        for column in range(n_columns):
            if totals[column] and classes[r, column] >= 0:
                bounds[r, classes[r, column] + 2] += 1
                counts[r, classes[r, column]] += totals[column]
        for c in range(n_classes):
            bounds[r, c + 2] += bounds[r, c + 1]
        for column in range(n_columns):
            if totals[column] and classes[r, column] >= 0:
                places[r, bounds[r, classes[r, column] + 1]] = column * lanes
                bounds[r, classes[r, column] + 1] += 1
    return places, bounds, counts


@compiled
def vote(hat: Array, classes: Array, totals: Array, n_classes: int, guesses: Array) -> None:
    """Fill ridge's guesses, test samples × scrambles × lanes, from a float32 hat."""
    n_test, _, lanes = hat.shape
    places, bounds, _ = _by_class(classes, totals, n_classes, lanes)
    n_scrambles, zero = len(classes), full(hat, 0.0)
    for t in range(0, n_test, 2):
        u = min(t + 1, n_test - 1)
        first, second = hat[t], hat[u]
        for r in range(n_scrambles):
            best = best_2 = full(hat, -np.inf)
            guess = guess_2 = zero
            for c in range(n_classes):
                act = act_2 = zero
                for i in range(bounds[r, c], bounds[r, c + 1]):
                    act += load(first, places[r, i])
                    act_2 += load(second, places[r, i])
                code = full(hat, c)
                guess, best = if_greater(act, best, code, guess), if_greater(act, best, act, best)
                guess_2 = if_greater(act_2, best_2, code, guess_2)
                best_2 = if_greater(act_2, best_2, act_2, best_2)
            store(guesses, (t * n_scrambles + r) * lanes, guess)
            store(guesses, (u * n_scrambles + r) * lanes, guess_2)


@compiled
def last_step(
    hat: Array,
    residual: Array,
    classes: Array,
    totals: Array,
    empirical: bool,
    guesses: Array,
    acts: Array,
) -> Array:
    """Fill LDA's guesses, or else its acts, test samples × scrambles × classes × lanes.

    Returns for each lane the least share of a class's count that was left for its pivot.
    """
    n_test, n_columns, lanes = hat.shape
    n_scrambles, k, wide = len(classes), acts.shape[2], n_columns * lanes
    places, bounds, counts = _by_class(classes, totals, k, lanes)
    within, plain = np.empty((k, k, lanes), hat.dtype), np.empty((k, lanes), hat.dtype)
    constants, health = np.empty((k, lanes), hat.dtype), np.ones(lanes, hat.dtype)
    zero, one, n = full(hat, 0.0), full(hat, 1.0), 0.0
    for c in range(k):
        n += counts[0, c]
    for r in range(n_scrambles):
        mine, ends = places[r], bounds[r]
        for c in range(k):
            for d in range(c, k):
                total = other = zero
                # Two rows at a time share the look-up of the columns.
                for i in range(ends[c] + 1, ends[c + 1], 2):
                    row, row_2 = mine[i - 1] * n_columns, mine[i] * n_columns
                    for j in range(ends[d], ends[d + 1]):
                        total += load(residual, row + mine[j])
                        other += load(residual, row_2 + mine[j])
                if (ends[c + 1] - ends[c]) % 2:
                    row = mine[ends[c + 1] - 1] * n_columns
                    for j in range(ends[d], ends[d + 1]):
                        total += load(residual, row + mine[j])
                total = one if c == d and not counts[r, c] else total + other
                store(within, (c * k + d) * lanes, total)
                store(within, (d * k + c) * lanes, total)
        for c in range(k):
            pivot, least = load(within, (c * k + c) * lanes), load(health, 0)
            share = pivot * full(hat, 1 / max(counts[r, c], 1.0))
            store(health, 0, if_greater(share, least, least, share))
            store(within, (c * k + c) * lanes, one)
            pivot = one / pivot
            for j in range(c * k * lanes, (c + 1) * k * lanes, lanes):
                store(within, j, load(within, j) * pivot)
            for d in range(k):
                if d != c:
                    factor = load(within, (d * k + c) * lanes)
                    store(within, (d * k + c) * lanes, zero)
                    for j in range(k):
                        at = (d * k + j) * lanes
                        store(
                            within,
                            at,
                            load(within, at) - factor * load(within, (c * k + j) * lanes),
                        )
        for c in range(k):
            constant = full(hat, -np.inf)
            if counts[r, c]:
                prior = np.log(counts[r, c] / n) if empirical else -np.log(k)
                diagonal = load(within, (c * k + c) * lanes) - full(hat, 1 / counts[r, c])
                constant = full(hat, prior) - full(hat, n / 2) * diagonal
            store(constants, c * lanes, constant)
        for t in range(n_test):
            for c in range(k):
                total = zero
                for i in range(ends[c], ends[c + 1]):
                    total += load(hat, t * wide + mine[i])
                store(plain, c * lanes, total * full(hat, n))
            best, guess = full(hat, -np.inf), zero
            for c in range(k):
                act = load(constants, c * lanes)
                for d in range(k):
                    act += load(plain, d * lanes) * load(within, (c * k + d) * lanes)
                if len(acts):
                    store(acts, ((t * n_scrambles + r) * k + c) * lanes, act)
                guess = if_greater(act, best, full(hat, c), guess)
                best = if_greater(act, best, act, best)
            if len(guesses):
                store(guesses, (t * n_scrambles + r) * lanes, guess)
    return health
