"""What a step may know of its samples, beside their values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject


@dataclass(frozen=True, eq=False)
class Context:
    """The design behind a step's inputs, for a step that declares ``needs_context``. Provisional.

    Attributes
    ----------
    selectors : mapping from name to int array
        A value for each sample. `train` gets all the subject's selectors; `apply` gets only
        ``"runs"``, since blocks and items would give the test labels away.
    confounds : mapping from name to float array
        Each column of the subject's regressors of the kind ``"confounds"``, named
        ``"regressors.column"``, but for those under analysis.
    mask : Mask or None
        The place of each feature, as long as the features are voxels.
    """

    selectors: Mapping[str, Array] = field(default_factory=dict)
    confounds: Mapping[str, Array] = field(default_factory=dict)
    mask: Mask | None = None

    @classmethod
    def of(cls, subj: Subject, mask: Mask | None, analysed: object = None) -> Context:
        """Return the context of all a subject's samples, given the `Regressors` under analysis."""
        selectors = {name: s.data for name, s in subj.selectors.items() if not s.is_group}
        confounds = {
            f"{name}.{column}": held.data[:, position]
            for name, held in subj.regressors.items()
            if held.kind == "confounds" and held is not analysed
            for position, column in enumerate(held.names)
        }
        return cls(selectors | {"runs": subj.runs}, confounds, mask)

    def only(self, samples: Array) -> Context:
        """Return the context of some samples."""
        return Context(
            {name: values[samples] for name, values in self.selectors.items()},
            {name: values[samples] for name, values in self.confounds.items()},
            self.mask,
        )

    def without_labels(self) -> Context:
        """Return what `apply` may see."""
        return replace(self, selectors={k: v for k, v in self.selectors.items() if k == "runs"})
