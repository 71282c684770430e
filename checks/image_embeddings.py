"""Embed pictures with a real network: ``python -m checks.image_embeddings``.

This needs the ``images`` extra, and downloads timm/resnet18.a1_in1k on first use.
"""

import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageDraw

from mvpa.prepare.embeddings import NETWORKS, image_embeddings

NETWORK = "timm/resnet18.a1_in1k"


def drawing(shape, rng):
    """A disc or a cross, of random colour, size and place."""
    picture = Image.new("RGB", (256, 256), "white")
    pen, colour = ImageDraw.Draw(picture), tuple(rng.integers(0, 200, 3).tolist())
    (x, y), r = rng.integers(100, 156, 2), rng.integers(40, 80)
    if shape == "disc":
        pen.ellipse((x - r, y - r, x + r, y + r), colour)
    else:
        pen.rectangle((x - r, y - r // 4, x + r, y + r // 4), colour)
        pen.rectangle((x - r // 4, y - r, x + r // 4, y + r), colour)
    return picture


def by_hand(pictures):
    """The pooled last feature maps, with the preprocessing written out."""
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    resized = [p.resize((235, 235), Image.BICUBIC).crop((6, 6, 230, 230)) for p in pictures]
    values = (np.array(resized) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        maps = network.forward_features(torch.tensor(values).float().permute(0, 3, 1, 2))
    return maps.mean(dim=(2, 3)).numpy()


def main():
    rng = np.random.default_rng(0)
    shapes = np.tile(["disc", "cross"], 12)
    pictures = [drawing(shape, rng) for shape in shapes]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.png") for i in range(len(pictures))]
        for picture, path in zip(pictures, paths, strict=True):
            picture.save(path)
        features = image_embeddings([*paths, np.asarray(pictures[0])], NETWORK, batch_size=5)
    assert features.shape == (25, 512)
    assert (features[-1] == features[0]).all()
    error = np.abs(features[:-1] - by_hand(pictures)).max()
    print(f"Largest difference from the network run by hand: {error:.1e}")
    assert error < 1e-3
    similarity = np.corrcoef(features[:-1]) - 2 * np.eye(len(shapes))
    right = np.mean(shapes[similarity.argmax(axis=1)] == shapes)
    print(f"Pictures whose nearest neighbour has the same shape: {right:.2f}")
    assert right >= 0.9
    for short, name in NETWORKS.items():
        assert name in timm.list_pretrained(), name
        with torch.no_grad():
            size = timm.create_model(name, num_classes=0).eval()(torch.zeros(1, 3, 224, 224)).shape
        print(f"{short} is timm's {name}, with {size[1]} features (weights not loaded)")


if __name__ == "__main__":
    main()
