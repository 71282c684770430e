"""Templates and controls for the Template model, its comparison with them, and noise ceilings."""

from mvpa.analysis.ceiling_from_errors import noise_ceiling
from mvpa.analysis.template_comparison import Comparison, compare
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
