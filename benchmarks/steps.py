"""Steps inside the folds. Our times include making the subject."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvpa
from benchmarks.harness import Row, agree, timed
from benchmarks.workloads import volumes

FOLDS = 2


def bench_steps():
    data = volumes()
    x, y, runs = data.pattern, data.labels, data.runs
    tested = np.unique(runs)[:FOLDS]

    def peer(step):
        estimator = make_pipeline(step, RidgeClassifier())
        guesses = [estimator.fit(x[runs != r], y[runs != r]).predict(x[runs == r]) for r in tested]
        return accuracy_score(y[np.isin(runs, tested)], np.concatenate(guesses))

    # scikit-learn's default for these sizes is randomised, so its answer is only near ours.
    for job, ours, theirs, tolerance in (
        ("PCA to 100", mvpa.step("pca", components=100), PCA(100, random_state=0), 0.1),
        ("z-scoring in each fold", "zscore", StandardScaler(), 0.01),
    ):
        slow, accuracy = timed(lambda theirs=theirs: peer(theirs), 1)
        model = mvpa.pipeline(ours, "ridge")
        seconds, results = timed(lambda model=model: mvpa.cross_validate(data.subject(), model), 2)
        agree(np.mean([fold.perf for fold in results.iterations[:FOLDS]]), accuracy, tolerance)
        slow *= len(results.iterations) / FOLDS
        note = f"peer: {FOLDS} folds, scaled"
        yield Row(f"Volumes, {job} + ridge", "scikit-learn pipeline", slow, seconds, 2, note)
