"""Decode the words of Mitchell et al. (2008): ``python -m checks.mitchell``.

Every setting is tuned in inner folds. The data's folder is named by ``MVPA_TEST_DATA``.
"""

import os
import warnings
from pathlib import Path

import numpy as np

import mvpa

FOLDER = Path(os.environ.get("MVPA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
DECODERS = {
    "ridge": {"model": "ridge"},
    "lasso": {"model": "lasso"},
    "PCA + lasso": {"model": "lasso", "components": mvpa.Tune([8, 16, 32])},
}
NOISE_SETS = 200


def main():
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    data = dict(np.load(FOLDER / "mitchell2008" / "words.npz"))
    others = dict(zip(data["other_words"], data["other_features218"], strict=True))

    def decode(bold, **options):
        subj = mvpa.Subject.from_arrays(bold, regressors=data["features218"], items=data["words"])
        return mvpa.words.decode(subj, candidates=others, k=10, **options)

    print("| Decoder | Data | Two words | Match | Median rank of 1,000 | Rank accuracy | Top 10 |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, options in DECODERS.items():
        rows = []
        for bold in data["bold"]:
            results = decode(bold, **options)
            ranks, scores = mvpa.words.ranks(results, others), results.total_perfs
            assert (ranks["n_candidates"] == 1000).all()
            two_words, match, _, rank, top = scores.values()
            rows.append([two_words, match, ranks["rank"].median(), rank, top])
        for label, row in (("subject 1", rows[0]), ("mean of 9", np.mean(rows, axis=0))):
            figures = "{:.3f} | {:.3f} | {:.0f} | {:.3f} | {:.3f}".format(*row)
            print(f"| {name} | {label} | {figures} |", flush=True)
        assert rows[0][0] >= 0.80, f"{name} falls short of 0.80 for subject 1"
    rng = np.random.default_rng(0)
    noise = [decode(rng.standard_normal((60, 500))).total_perfs for _ in range(NOISE_SETS)]
    for name in ("pairwise", "match", "rank", "top_k"):
        scores = np.array([row[name] for row in noise])
        error = scores.std(ddof=1) / np.sqrt(NOISE_SETS)
        print(f"Noise, tuned ridge, {name}: {scores.mean():.4f} ± {error:.4f}")
        assert name == "top_k" or abs(scores.mean() - 0.5) < 3 * error


if __name__ == "__main__":
    main()
