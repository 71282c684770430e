"""The correlation classifier's guesses under many scrambles, from one Gram matrix."""

import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import compiled


@compiled
def guess(
    gram: Array, labels: Array, n_classes: int, outs: Array, bounds: Array, answers: Array
) -> None:
    """Fill scrambles × tested with the class whose mean training pattern correlates best.

    `gram` holds the products of patterns that are each centred. A fold's class sums are those of
    all samples, less those that it leaves out of training: ``outs[start:stop]`` for its row
    (start, tested, stop) of `bounds`, with the test samples first, up to ``tested``.
    """
    n = len(gram)
    sums, slack = np.empty((n_classes, n)), np.empty(n)
    squares, sizes = np.empty(n_classes), np.empty(n_classes)
    own, counts = np.empty(n_classes), np.empty(n_classes)
    blocks, lost = np.empty((len(outs), (bounds[:, 2] - bounds[:, 0]).max())), np.empty_like(sums)
    best, floor = np.empty(n), 0.0
    for i in range(n):
        # Subtraction leaves rounding that depends on the test labels, so it must not break ties.
        slack[i] = 1e-8 * np.sqrt(gram[i, i])
        floor += 1e-12 * gram[i, i]
    for start, _, stop in bounds:
        for a in range(start, stop):
            for b in range(start, stop):
                blocks[a, b - start] = gram[outs[a], outs[b]]
    for scramble in range(len(labels)):
        codes, place = labels[scramble], 0
        sums[:], squares[:], sizes[:] = 0, 0, 0
        for i in range(n):
            c = codes[i]
            for j in range(n):
                sums[c, j] += gram[i, j]
        for i in range(n):
            squares[codes[i]] += sums[codes[i], i]
            sizes[codes[i]] += 1
        for fold in range(len(bounds)):
            start, width = bounds[fold, 0], bounds[fold, 2] - bounds[fold, 0]
            n_tested = bounds[fold, 1] - start
            for c in range(n_classes):
                own[c], counts[c] = squares[c], sizes[c]
                for b in range(width):
                    lost[c, b] = 0
            for a in range(width):
                c = codes[outs[start + a]]
                for b in range(width):
                    lost[c, b] += blocks[start + a, b]
            for a in range(width):
                i = outs[start + a]
                own[codes[i]] -= 2 * sums[codes[i], i] - lost[codes[i], a]
                counts[codes[i]] -= 1
                best[a] = -np.inf
            for c in range(n_classes):
                if counts[c] == 0:
                    continue
                scale = 1 / np.sqrt(own[c]) if own[c] > floor else 0.0
                for a in range(n_tested):
                    i = outs[start + a]
                    r = (sums[c, i] - lost[c, a]) * scale
                    wins = r > best[a] + slack[i]
                    best[a] = r if wins else best[a]
                    answers[scramble, place + a] = c if wins else answers[scramble, place + a]
            place += n_tested
