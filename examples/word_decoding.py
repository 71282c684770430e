"""Decode words that the model has never seen, through their semantic features."""

import numpy as np

import mvpa

# A vocabulary of 200 words with 20 features each. Forty are shown, once in each of three runs.
rng = np.random.default_rng(0)
vocabulary = {f"word{i}": rng.normal(size=20) for i in range(200)}
words = np.concatenate([rng.permutation(list(vocabulary)[:40]) for _ in range(3)])
features = np.array([vocabulary[word] for word in words])
# With real stimuli: features = mvpa.features.word_vectors("cc.en.300.vec.gz", words)
tuning = rng.normal(size=(20, 300)) * (rng.random(300) < 0.3)
pattern = features @ tuning + 6 * rng.normal(size=(120, 300))

runs = np.repeat(range(3), 40)
subj = mvpa.Subject.from_arrays(pattern, regressors=features, items=words, runs=runs)
subj = mvpa.zscore_runs(subj)

# Each fold holds out a run and a share of the words, and tunes its penalty on the rest.
results = mvpa.words.decode(subj, "ridge", candidates=vocabulary, permutations=99)
print(results)
print("Lasso:", mvpa.words.decode(subj, "lasso").total_perf)
print("PCA + lasso:", mvpa.words.decode(subj, "lasso", components=20).total_perf)

print("Median rank among 200 words:", mvpa.words.ranks(results, vocabulary)["rank"].median())
print(mvpa.words.confusions(results).head())
print(mvpa.words.feature_errors(results).nlargest(3, "r2"))
print(mvpa.words.accuracy_by_features(results))
