"""The search for the best decision stump."""

from mvpa import Array
from mvpa_plugins.models._compiled import compiled


@compiled
def best_stump(
    orders: Array, labels: Array, weights: Array, totals: Array, below: Array
) -> tuple[int, int]:
    """Return the feature and rank after which a cut leaves the least Gini impurity, or −1s.

    Each row of `orders` sorts the samples by one feature, with ~i in place of a sample i whose
    value is the same as the next one's. `totals` is each class's weight; `below` is working room.
    """
    whole = squares = 0.0
    for total in totals:
        whole, squares = whole + total, squares + total * total
    best, feature, rank = 0.0, -1, -1
    for f in range(len(orders)):
        for c in range(len(below)):
            below[c] = 0
        low, low_squares, high_squares = 0.0, 0.0, squares
        for r in range(orders.shape[1] - 1):
            entry = orders[f, r]
            i = max(entry, ~entry)
            c, weight = labels[i], weights[i]
            low_squares += weight * (2 * below[c] + weight)
            high_squares += weight * (weight - 2 * (totals[c] - below[c]))
            below[c] += weight
            low += weight
            high = whole - low
            purity = low_squares * high + high_squares * low
            if purity > best * low * high and entry >= 0 and high > 1e-7 * whole:
                # A later cut must win by more than rounding.
                best, feature, rank = purity / (low * high) * (1 + 1e-10), f, r
    return feature, rank
