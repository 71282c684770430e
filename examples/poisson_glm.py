"""Which prior predicts a simulated cell best? Strengths are chosen without the test data."""

import numpy as np

import mvpa
from mvpa import features

# 40 s of flicker at 50 Hz, in bins of 4 ms, and a cell with a smooth biphasic filter.
rng = np.random.default_rng(0)
stimulus = features.upsample(rng.choice([-1.0, 1.0], 2000), 5)
design = features.lagged(stimulus, 50)
lags = np.linspace(0, 1, 50)
truth = 0.2 * np.sin(3 * np.pi * lags) * np.exp(-3 * lags)
counts = rng.poisson(0.03 * np.exp(design @ truth))

subj = mvpa.Subject.from_arrays(counts, regressors=design)
folds = mvpa.folds.contiguous(subj, 5, gap=50)
models = {
    "no prior": mvpa.model("glm", prior=None),
    "ridge": mvpa.model("glm", prior="ridge", strength=mvpa.Tune()),
    "smooth": mvpa.model("glm", prior="smooth", strength=mvpa.Tune()),
}
for name, model in models.items():
    results = mvpa.cross_validate(
        subj, model, direction="encode", folds=folds, perfmet="bits_per_spike"
    )
    print(f"{name:>8}: {results.total_perf:.3f} bits per spike")

filters = mvpa.glm.filters(mvpa.fit(subj, models["smooth"], direction="encode"))
weights, errors = filters.weights["weights"][:, 0], filters.errors["weights"][:, 0]
print(f"{np.mean(np.abs(weights - truth) < 2 * errors):.0%} of the true filter is within 2 SD")
print(mvpa.glm.likelihood_path(subj, models["smooth"], 10.0 ** np.arange(7), folds=folds))
