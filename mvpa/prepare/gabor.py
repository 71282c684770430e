"""Images as V1 might see them: Gabor filters, complex-cell energy and divisive normalisation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from mvpa.runtime.workers import each, slices
from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array

#: The envelope is cut off where it falls below this share of its peak.
_CUTOFF = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class GaborBank:
    """Quadrature pairs of filters on a square grid. Make one with `gabor_bank`.

    Attributes
    ----------
    kernels : array, orientations × 2 phases × rows × columns
        The first orientation is horizontal, and the others turn anticlockwise.
    centres : array
        The grid's positions along each axis, in pixels.
    size, step : int
        The side of an image, and the distance between centres.
    sigma : float
        The envelope's standard deviation, in pixels.
    """

    kernels: Array
    centres: Array
    size: int
    step: int
    sigma: float

    def responses(self, images: Array) -> Array:
        """Filter images (... × size × size) whose background is 0, as is all beyond them.

        Returns ... × columns × rows × orientations × phases, in float64 unless given float32.
        """
        from scipy import fft

        if images.shape[-2:] != (self.size, self.size):
            raise InputError(
                f"The bank is for {self.size} × {self.size} pixels, not {images.shape}."
            )
        n, margin = len(self.centres), round((self.kernels.shape[-1] - 1) / 2 - self.centres[0])
        single = images.dtype == np.float32
        flat = images.reshape(-1, self.size, self.size).astype("f4" if single else "f8", copy=False)
        products = self._spectra(flat, margin) @ (self._single if single else self._double)
        responses = fft.irfft2(products, (self._cells,) * 2, axes=(0, 1), overwrite_x=True)[:n, :n]
        return np.reshape(responses.transpose(2, 1, 0, 3), (*images.shape[:-2], n, n, -1, 2))

    @cached_property
    def _cells(self) -> int:
        """A side, in steps, at which no filter wraps around onto the image."""
        from scipy import fft

        reach = self.size + self.kernels.shape[-1] // 2
        return int(fft.next_fast_len(-(-max(reach, self.kernels.shape[-1]) // self.step), True))

    def _spectra(self, images: Array, margin: int) -> Array:
        """Return frequencies × frequencies × images × step².

        Filtering at every step-th pixel is a sum of step² small correlations, one for each
        place within a cell of the grid. So only the responses that are wanted get computed.
        """
        from scipy import fft

        cells, step, inside = self._cells, self.step, slice(margin, margin + images.shape[-1])
        padded = np.zeros((len(images), cells * step, cells * step), images.dtype)
        padded[:, inside, inside] = images
        places = padded.reshape(-1, cells, step, cells, step).transpose(1, 3, 0, 2, 4)
        return np.asarray(fft.rfft2(places.reshape(cells, cells, len(images), -1), axes=(0, 1)))

    def _gains(self, dtype: type) -> Array:
        spectra = self._spectra(self.kernels.reshape(-1, *self.kernels.shape[2:]).astype(dtype), 0)
        return np.asarray(np.conjugate(spectra.swapaxes(2, 3), order="C"))

    @cached_property
    def _single(self) -> Array:
        return self._gains(np.float32)

    @cached_property
    def _double(self) -> Array:
        return self._gains(np.float64)

    def __repr__(self) -> str:
        n, width = len(self.centres), self.kernels.shape[-1]
        return (
            f"Gabor bank: {n} × {n} positions, {len(self.kernels)} orientations, "
            f"kernels of {width} × {width} pixels"
        )


def _positive(what: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{what} must be a number above 0, not {value!r}.")
    return float(value)


def gabor_bank(
    size: int, cycles: float, *, orientations: int = 8, bandwidth: float = 1.0
) -> GaborBank:
    """Return filters for images of `size` pixels a side; see `gabor_energy`.

    They are spaced by the envelope's standard deviation, rounded down, and scaled so that a
    matched grating from −0.5 to 0.5 gives 1.
    """
    size, orientations = check_count("size", size, 2), check_count("orientations", orientations, 1)
    frequency = _positive("cycles", cycles) / size
    # The ratio is (2^β − 1) / (2^β + 1), for a bandwidth of β octaves at half height.
    ratio = np.tanh(_positive("bandwidth", bandwidth) * np.log(2) / 2)
    sigma = float(np.sqrt(2 * np.log(2)) / (2 * np.pi * frequency * ratio))
    if frequency >= 0.5 or not 1 <= sigma <= size:
        raise InputError(
            f"{cycles:g} cycles per image with a bandwidth of {bandwidth:g} octaves do not fit "
            f"{size} pixels: a cycle needs more than 2 pixels, and the envelope's SD ({sigma:.3g} "
            "pixels) must lie between one pixel and the whole image."
        )
    half = 0.5 * (size % 2 == 0)
    reach = int(np.sqrt(-2 * np.log(_CUTOFF) * sigma**2 - half**2) - half) + half
    x = np.arange(-reach, reach + 1)
    y = -x[:, None]
    envelope = np.exp(-(x**2 + y**2) / (2 * sigma**2))
    envelope[envelope < _CUTOFF] = 0
    angles = (np.pi * np.arange(orientations) / orientations)[:, None, None, None]
    phases = np.array([0, np.pi / 2])[:, None, None]
    carriers = np.cos(2 * np.pi * frequency * (y * np.cos(angles) - x * np.sin(angles)) + phases)
    kernels = envelope * carriers
    kernels /= np.sum(kernels * carriers / 2, axis=(2, 3), keepdims=True)
    step, span = int(sigma), size - 1 - int(2 * half)
    centres = span % step // 2 + half + np.arange(0, span + 1, step)
    return GaborBank(kernels, centres, size, step, sigma)


def _frames(images: Any, white: float) -> Array:
    """Return images as stimuli × frames × rows × columns, in their own type."""
    try:
        array = np.asarray(images)
    except ValueError:
        raise InputError("The images must all have one size, and each stimulus as many.") from None
    square = 2 <= array.ndim <= 4 and array.size and array.shape[-1] == array.shape[-2]
    if array.dtype.kind not in "biuf" or not square:
        raise InputError(
            "Images must be grey and square, in an array of stimuli (× frames) × rows × columns, "
            f"not {array.dtype} shaped {array.shape}."
        )
    low, high = float(array.min()), float(array.max())
    # Earlier resampling may have overshot a little.
    inside = -0.2 * _positive("white", white) <= low <= high <= 1.2 * white
    if not inside or high < white / 100 or low < -high / 2:
        raise InputError(
            f"The images run from {low:g} to {high:g}, but must be luminances from 0 (black) to "
            f"white={white:g}. For 8-bit images give white=255."
        )
    return array.reshape(len(array) if array.ndim > 2 else 1, -1, *array.shape[-2:])


def _of_each(
    frames: Array, size: int, white: float, width: int, describe: Callable[[Array], Array]
) -> Array:
    """Describe frames by `width` values each, once they are resized and run from −0.5 to 0.5."""
    from PIL import Image

    flat, side = frames.reshape(-1, *frames.shape[2:]), frames.shape[-1]
    dtype = np.float64 if frames.dtype == np.float64 else np.float32
    # Resampling is linear, so what it does to the identity is its matrix.
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    resize = np.asarray(identity.resize((side, size), Image.Resampling.BICUBIC), dtype=dtype)
    features = np.empty((len(flat), width), dtype)

    def fill(part: slice) -> None:
        images = np.divide(flat[part], white, dtype=dtype)
        images -= 0.5
        resized = images if size == side else resize @ images @ resize.T
        features[part] = describe(resized).reshape(len(images), width)

    each(fill, slices(len(flat), min(32, 2**19 // size**2)), flat.size)
    return features.reshape(*frames.shape[:2], width)


def gabor_energy(
    images: Any,
    cycles: float = 50 / 3,
    *,
    size: int | None = None,
    white: float = 1.0,
    orientations: int = 8,
    bandwidth: float = 1.0,
    semisaturation: float | None = 0.5,
) -> Array:
    """Return the normalised contrast energy of images at each position and orientation.

    Parameters
    ----------
    images : array, stimuli (× frames) × rows × columns
        Square, in linear luminance from 0 to `white`. Beyond their edges lies mid-grey.
    cycles : float
        The filters' frequency in cycles per image: cycles per degree × the image's degrees.
    size : int, optional
        First resize to this many pixels a side, by antialiased bicubic resampling.
    white : float
    orientations : int
    bandwidth : float
        In octaves, at half height.
    semisaturation : float or None
        Energy is divided by this plus the mean energy at its position. None leaves it as it is.

    Returns
    -------
    array, stimuli × frames × channels
        Channels unfold to columns × rows × orientations. float64 only if the images are.
    """
    frames = _frames(images, white)
    side = frames.shape[-1] if size is None else size
    bank = gabor_bank(side, cycles, orientations=orientations, bandwidth=bandwidth)
    constant = None if semisaturation is None else _positive("semisaturation", semisaturation)

    def describe(images: Array) -> Array:
        squares = bank.responses(images) ** 2
        energy = np.sqrt(squares[..., 0] + squares[..., 1])
        if constant is not None:
            energy /= constant + energy.mean(axis=-1, keepdims=True)
        return np.asarray(energy)

    return _of_each(frames, side, white, len(bank.centres) ** 2 * orientations, describe)


def pixels(images: Any, *, size: int | None = None, white: float = 1.0) -> Array:
    """Return luminances from 0 to 1, stimuli × frames × pixels, to stand in for `gabor_energy`."""
    frames = _frames(images, white)
    side = frames.shape[-1] if size is None else check_count("size", size, 1)
    return _of_each(frames, side, white, side**2, lambda image: np.clip(image + 0.5, 0, 1))
