"""Write the file that pins the store's format: ``python -m tests.io.pinned``.

A released version's file is never written again. A new version gets a file of its own.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import mvpa
from mvpa.io.store import FORMAT_VERSION

MASK = mvpa.Mask(np.ones((3, 2, 2)), np.diag([3.0, 3, 3, 1]))


def decoding(rng):
    codes = np.tile(np.repeat(range(4), 2), 3)
    design = {"labels": np.array(list("abcd"))[codes], "runs": np.repeat(range(3), 8)}
    patterns = rng.normal(size=(3, 24, 12)) + rng.normal(size=(4, 12))[codes]
    group = [
        mvpa.Subject.from_arrays(p.astype("f4"), **design, mask=MASK, tr=2.0) for p in patterns
    ]
    events = mvpa.Events(
        design["runs"][::2], np.arange(12) % 4 * 4, [4] * 12, design["labels"][::2]
    )
    subj = replace(group[0], events=events)
    results = mvpa.cross_validate(subj, mvpa.pipeline(mvpa.step("anova", k=4), "ridge"))
    each, rdms = (
        [mvpa.cross_validate(s, permutations=9) for s in group],
        [*map(mvpa.rsa.rdm, group)],
    )
    kinds = mvpa.rsa.from_categories(dict(zip("abcd", "xxyy", strict=True)))
    return {
        "subject": subj,
        "results": results,
        "searchlight": mvpa.searchlight(subj, "ridge", radius=3, permutations=9),
        "regions": mvpa.regions(subj, {"left": np.arange(12) < 6}, permutations=9),
        "controls": mvpa.controls(subj, permutations=9),
        "importance": mvpa.importance_map(results),
        "sign_flip": mvpa.group.sign_flip(each),
        "prevalence": mvpa.group.prevalence(each, permutations=20),
        "bootstrap": mvpa.group.bootstrap(each, resamples=100),
        "rdm": rdms[0],
        "comparison": mvpa.rsa.compare(rdms[0], {"kinds": kinds}, permutations=9),
        "rdm_ceiling": mvpa.rsa.noise_ceiling(rdms),
        "timing": mvpa.event_locked(subj, (-2, 6)),
        "fits": [(mvpa.fit(subj, mvpa.model("ridge", alpha=mvpa.Tune([1, 100]))), subj)],
    }


def encoding(rng):
    items, spaces = np.tile(range(16), 2), rng.normal(size=(2, 16, 2))
    group = [
        mvpa.Subject.from_arrays(
            spaces[0, items] @ rng.normal(size=(2, 12)) + rng.normal(size=(32, 12)),
            runs=np.repeat(range(2), 16),
            items=items,
            mask=MASK,
        )
        .add("used", mvpa.Regressors(spaces[0, items]))
        .add("unused", mvpa.Regressors(spaces[1, items]))
        for _ in range(2)
    ]
    names = ["used", "unused"]
    return {
        "banded": mvpa.encoding.banded(group[0], names, ratios=3),
        "noise_ceiling": mvpa.encoding.noise_ceiling(group[0]),
        "spaces": mvpa.encoding.compare_spaces(group, names, mvpa.model("ridge", alpha=1.0)),
    }


def spikes(rng):
    stimulus = mvpa.features.lagged(rng.normal(size=120), 3)
    counts = rng.poisson(np.exp(stimulus @ [0.5, 0.2, -0.2]))
    subj = mvpa.Subject.from_arrays(counts, regressors=stimulus, runs=np.repeat(range(2), 60))
    model = mvpa.model("glm", groups={"stimulus": 3}, prior="ridge", strength=1.0)
    fitted = mvpa.fit(subj, model, direction="encode")
    return {
        "filters": mvpa.glm.filters(fitted),
        "filter_path": mvpa.glm.filter_path(subj, model, [1, 100]),
        "likelihood_path": mvpa.glm.likelihood_path(subj, model, [1, 100]),
        "fits": [(fitted, subj)],
    }


def templates(rng):
    features, template = rng.random((8, 2, 6)), rng.random(6)
    responses = features.mean(axis=1) @ template + rng.normal(scale=0.05, size=8)
    subj = mvpa.Subject.from_arrays(responses, regressors=features, blocks=np.arange(8))
    fitted = mvpa.fit(subj, mvpa.model("template", template=template), direction="encode")
    return {
        "templates": mvpa.template.compare(subj, {"own": template}, standard_errors=[0.05] * 8),
        "fits": [(fitted, subj)],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    stored, fits = {}, []
    for make in (decoding, encoding, spikes, templates):
        stored |= make(np.random.default_rng(0))
        fits += [(fitted, subj, fitted.predict(subj)) for fitted, subj in stored.pop("fits", ())]
    mvpa.save(stored | {"fits": fits}, Path(__file__).with_name(f"version_{FORMAT_VERSION}.h5"))
