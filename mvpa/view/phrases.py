"""Numbers and names, as plots and reports say them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

#: The level at which verdicts are given.
ALPHA = 0.05

#: For each built-in measure, its name in prose and its unit.
_MEASURES = {
    "auc": ("area under the ROC curve", ""),
    "balanced_maxclass": ("balanced accuracy", "proportion"),
    "bits_per_spike": ("information per spike", "bits"),
    "cross_entropy": ("cross-entropy", "nats"),
    "dprime": ("d′", ""),
    "log_likelihood": ("log-likelihood", "nats per bin"),
    "match": ("two-against-two accuracy", "proportion"),
    "maxclass": ("accuracy", "proportion"),
    "mse": ("mean squared error", ""),
    "pairwise": ("pairwise accuracy", "proportion"),
    "pearson": ("Pearson's r", ""),
    "r2": ("R²", ""),
    "r2_zero": ("R² about zero", ""),
    "rank": ("rank accuracy", ""),
    "rho-a": ("Spearman's ρ (rho-a)", ""),
    "spearman": ("Spearman's ρ", ""),
    "top_k": ("top-k accuracy", "proportion"),
    "xcorr": ("correlation", "r"),
}


def measure(perfmet: str | None) -> str:
    """Return a perfmet's name in prose."""
    return _MEASURES[perfmet][0] if perfmet in _MEASURES else perfmet or "score"


def axis_label(perfmet: str | None, *, paired: bool = False) -> str:
    """Return a perfmet's name and unit, to stand alone."""
    name, unit = _MEASURES.get(perfmet or "", (measure(perfmet), ""))
    if paired:
        name = f"Difference in {name}"
    elif perfmet is None or (perfmet in _MEASURES and perfmet != "dprime"):
        name = capital(name)
    return f"{name} ({unit})" if unit else name


def capital(text: str) -> str:
    """Start a text with a capital, and leave the rest alone."""
    return text[:1].upper() + text[1:]


def number(value: Any) -> str:
    """Return a score to three significant figures."""
    if not np.isfinite(value):
        return "undefined" if np.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"
    return text.replace("-", "−")


def p_text(p: Any) -> str:
    """Return a p-value, never rounded down to the level of significance."""
    if np.isnan(p):
        return "undefined"
    return f"{p:.6g}" if ALPHA < p < 1.02 * ALPHA else f"{p:.2g}"


def counted(n: Any, noun: str) -> str:
    """Return a count with its noun."""
    return f"{int(n):,} {noun}{'' if n == 1 else 's'}"


def joined(names: Iterable[object], most: int = 10) -> str:
    """Join names as prose does, cutting a long list short."""
    texts = [str(name) for name in names]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1:,} others"]
    comma, last = ("; ", "; and ") if any(", " in text for text in texts) else (", ", " and ")
    return last.join(filter(None, [comma.join(texts[:-1]), *texts[-1:]]))


def span(values: Any) -> str:
    """Return the range of some counts."""
    low, high = int(np.min(values)), int(np.max(values))
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
