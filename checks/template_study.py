"""Repeat the model comparison of Kay and Yeatman (2017), from their features and their images.

    python -m checks.template_study FOLDER

FOLDER holds the authors' model_template.mat and experiment1stimuli.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from pymatreader import read_mat

import mvpa
from benchmarks.template import PARAMETERS, peer_errors, response, scaled

#: The stimuli that the authors made their templates from.
EXAMPLES = {"word": 8, "face": 4}


def workspace(folder):
    names = ["f", "data", "datase", "categories", "modelperformance", "modelparams", "nc"]
    return read_mat(folder / "model_template.mat", variable_names=names)


def features_of_images(folder):
    paths = sorted((folder / "experiment1stimuli").glob("*.png"))
    # The files are gamma-encoded; the screen showed luminances from 0 to 254.
    luminance = np.round(254 * (np.arange(256) / 255) ** 2).astype(np.uint8)
    images = np.array([luminance[np.asarray(Image.open(path))] for path in paths])
    return mvpa.features.gabor_energy(images.reshape(23, 10, 500, 500), size=250, white=254)


def templates_of(features):
    return {name: mvpa.template.from_examples(features[i]) for name, i in EXAMPLES.items()}


def compare(features, theirs):
    labels = ["BLANK", *theirs["categories"][1:]]
    subj = mvpa.Subject.from_arrays(
        theirs["data"], regressors=features, labels=labels, blocks=np.arange(23)
    )
    return mvpa.template.compare(
        subj, templates_of(features), categories=["WORD", "FACE"], standard_errors=theirs["datase"]
    )


def assert_as_published(ours, features, theirs):
    scores, published = 100 * np.array(list(ours.scores.values())), theirs["modelperformance"].T
    assert np.abs(scores - published)[:3].max() < 0.01
    assert np.abs(scores - published)[[5, 8], [0, 1]].max() < 2
    assert np.abs(100 * ours.ceilings - theirs["nc"]).max() < 0.3
    for name, errors in their_errors(features, theirs).items():
        assert (ours.parameters[name]["error"] <= errors).all()


def their_errors(features, theirs):
    """Return the training errors of the published Template parameters on these features."""
    errors, models = {}, product(templates_of(features).items(), PARAMETERS.items())
    for ((name, template), (suffix, names)), values in zip(
        models, theirs["modelparams"][3:], strict=True
    ):
        arrays = scaled(features, template)
        fits = [response(*arrays, **dict(zip("a" + names, v, strict=True))) for v in values.T]
        errors[f"template {name}{suffix}"] = np.sum((fits - theirs["data"].T) ** 2, axis=1)
    return errors


def main(folder):
    warnings.filterwarnings("ignore", "The template .* is also scored")
    theirs = workspace(folder)
    given, made = theirs["f"].transpose(2, 0, 1), features_of_images(folder)
    print(f"Features differ by at most {np.abs(made - given).max():.2g}, of {given.max():.2g}.")
    runs = [compare(features, theirs) for features in (given, made)]
    print("Model | published | from features | from images | their training error | ours")
    published = their_errors(given, theirs)
    for i, name in enumerate(runs[0].scores):
        scores = [theirs["modelperformance"][:, i], *(100 * run.scores[name] for run in runs)]
        errors = [published[name], runs[0].parameters[name]["error"]] if name in published else []
        cells = [f"{a:.2f}, {b:.2f}" for a, b in scores] + [f"{a:.4f}, {b:.4f}" for a, b in errors]
        print(name, *cells, sep=" | ")
    print("Ceilings:", theirs["nc"].round(2), (100 * runs[0].ceilings).round(2))
    for run, features in zip(runs, (given, made), strict=True):
        assert_as_published(run, features, theirs)
    peer = peer_errors(given, templates_of(given), theirs["data"], range(23))
    ratios = np.array([runs[0].training_errors[name] / errors for name, errors in peer.items()])
    print(
        f"In {ratios.size} folds' fits, our training error is {ratios.min():.4f} to "
        f"{ratios.max():.7f} times the least that least_squares reaches from the authors' starts."
    )
    assert ratios.max() < 1 + 1e-5


if __name__ == "__main__":
    main(Path(sys.argv[1]))
