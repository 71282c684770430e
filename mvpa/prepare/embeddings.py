"""Features of words and pictures, from models that were trained elsewhere."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.prepare.vector_files import read_vectors
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import slices
from mvpa.subject.errors import InputError, check_count, check_option, listed, warn
from mvpa.subject.objects import Array

#: Short names for timm's ImageNet weights.
NETWORKS = {
    "vgg19": "vgg19.tv_in1k",
    "densenet": "densenet121.tv_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
}


def word_vectors(
    path: str | os.PathLike[str], words: Iterable[str], *, missing: str = "error"
) -> Array:
    """Look words up in a file of word vectors, which is read only as far as need be.

    Parameters
    ----------
    path : path
        word2vec (text or binary), GloVe or fastText (``.vec``); or a ``.csv`` or ``.tsv`` table
        with a row or a column for each word. Any may be gzipped.
    words : sequence of str
        Such as one for each sample; they may repeat. Case matters. If the file lists a word
        twice, the first counts.
    missing : {"error", "nan"}
        Words that the file lacks are named in an error, or in a warning and get rows of NaN.

    Returns
    -------
    array, words × dimensions
    """
    check_option("missing", missing, ("error", "nan"))
    given = [] if isinstance(words, str) or not isinstance(words, Iterable) else list(words)
    if not given or not all(isinstance(word, str) for word in given):
        odd = next((word for word in given if not isinstance(word, str)), words)
        raise InputError(f"words must be a list of words, as text; {odd!r} will not do.")
    path = Path(path).expanduser()
    asked = [unicodedata.normalize("NFC", word.strip()) for word in given]
    lacking, found, near = dict.fromkeys(asked), {}, {}
    for word, vector in read_vectors(path, {word.lower() for word in asked}):
        near[word.lower()] = word
        if word in lacking:
            found[word] = vector
            del lacking[word]
            if not lacking:
                break
    if lacking:
        message = f"{path.name} lacks {len(lacking)} of the words: {listed(lacking, 100)}."
        if cased := [near[word.lower()] for word in lacking if word.lower() in near]:
            message += f" In another case it has {listed(cased)}."
        if missing == "error" or not found:
            raise InputError(message)
        warn(message)
    blank = np.full(len(next(iter(found.values()))), np.nan)
    return np.array([found.get(word, blank) for word in asked])


def image_embeddings(
    images: Iterable[Any], model: str = "vgg19", *, background: Any = "white", batch_size: int = 16
) -> Array:
    """Return what a pretrained network's last layer before its classifier makes of each picture.

    Pictures are resized, cropped about the centre and normalised as the network expects. This
    needs the ``images`` extra, and downloads the weights on first use.

    Parameters
    ----------
    images : sequence of paths, Pillow images or arrays
        An array is height × width, or × 3 or 4 channels, in uint8 or as floats from 0 to 1.
        Pictures may repeat, and then get exactly the same features.
    model : str
        ``"vgg19"``, ``"densenet"`` (DenseNet-121), ``"mobilenetv2"``, or any of timm's names,
        such as ``"densenet169"``, ``"timm/resnet18.a1_in1k"`` or ``"local-dir:my/folder"``.
    background : colour
        What shows through transparent pixels: a name, or red, green and blue from 0 to 255.
    batch_size : int

    Returns
    -------
    float32 array, images × features
    """
    batch_size = check_count("batch_size", batch_size, 1)
    lone = isinstance(images, str | os.PathLike) or not isinstance(images, Iterable)
    if lone or not (sources := list(images)):
        raise InputError(
            "images must be a list of one or more pictures, in the order of the samples, not "
            f"{images!r}."
        )
    firsts, positions = _distinct(sources, background)
    try:
        import timm
        import torch
    except ImportError as error:
        raise ImportError(
            "image_embeddings needs timm and PyTorch: install the toolbox's extra `images`, or "
            "run `pip install timm`."
        ) from error
    name = NETWORKS.get(model.lower(), model)
    name = f"hf-hub:{name}" if "/" in name and ":" not in name else name
    try:
        network = timm.create_model(name, pretrained=True, num_classes=0).eval()
    except (RuntimeError, OSError, ValueError) as error:
        raise InputError(
            f"The network {model!r} cannot be loaded ({error}). Give {listed(NETWORKS)} or a name "
            "from timm.list_pretrained(); the first use needs the internet."
        ) from error
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    parts, features = slices(len(firsts), batch_size), []
    with torch.inference_mode():
        for part in progress(parts, len(parts), "Pictures"):
            batch = [prepare(_picture(sources[i], i, background)) for i in firsts[part]]
            features.append(network(torch.stack(batch)).flatten(1).numpy())
    return np.asarray(np.concatenate(features)[positions])


def _distinct(sources: list[Any], background: Any) -> tuple[list[int], list[int]]:
    """Return where each different picture first comes, and which of them each source is."""
    keys: list[int] = []
    of_path: dict[Any, int] = {}
    for number, source in enumerate(sources):
        place = source if isinstance(source, str | os.PathLike) else number
        if place not in of_path:
            picture = _picture(source, number, background)
            of_path[place] = hash((picture.size, picture.tobytes()))
        keys.append(of_path[place])
    firsts: dict[int, int] = {}
    for number, key in enumerate(keys):
        firsts.setdefault(key, number)
    order = {key: position for position, key in enumerate(firsts)}
    return list(firsts.values()), [order[key] for key in keys]


def _picture(source: Any, number: int, background: Any) -> Any:
    """Return a picture in RGB, as a viewer would show it."""
    from PIL import Image, ImageOps

    if isinstance(source, str | os.PathLike):
        try:
            with Image.open(Path(source).expanduser()) as opened:
                picture = ImageOps.exif_transpose(opened)
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"{source}: this cannot be read as a picture ({error}).") from None
    elif isinstance(source, Image.Image):
        picture = source
    else:
        picture = Image.fromarray(_bytes(np.asarray(source), number))
    if picture.mode.startswith(("I", "F")):
        # Pillow would clip deep grey levels at 255, and not scale them.
        depth = 1 if picture.mode == "F" else 2**16 - 1
        picture = Image.fromarray(_bytes(np.asarray(picture) / depth, number))
    backdrop = Image.new("RGBA", picture.size, background)
    return Image.alpha_composite(backdrop, picture.convert("RGBA")).convert("RGB")


def _bytes(array: Array, number: int) -> Array:
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or (
        array.ndim == 2 and array.shape[1] <= 4
    ):
        raise InputError(
            f"Picture {number} is shaped {array.shape}, not height × width, or × 3 or 4 channels. "
            "Put a single picture in a list."
        )
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "bf" or not ((array >= 0) & (array <= 1)).all():
        raise InputError(f"Picture {number} must be uint8, or floats from 0 to 1.")
    return np.asarray(np.rint(255.0 * array), dtype=np.uint8)
