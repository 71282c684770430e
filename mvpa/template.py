"""Templates and controls for the Template model, its comparison with them, and noise ceilings."""

from mvpa.analysis.template.ceiling import noise_ceiling
from mvpa.analysis.template.comparison import Comparison, compare
from mvpa.prepare.templates import from_examples, mixed, non_selective, random

__all__ = [
    "Comparison",
    "compare",
    "from_examples",
    "mixed",
    "noise_ceiling",
    "non_selective",
    "random",
]
