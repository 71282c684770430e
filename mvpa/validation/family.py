"""Score a model by the likelihood that it was fitted with."""

from mvpa.plugin.contracts import Model, Perfmet


def suited(perfmet: Perfmet, model: Model) -> Perfmet:
    """Give a perfmet the model's ``family``, if both have that setting and it was left open."""
    family = model.settings.get("family", model.defaults.get("family"))
    if isinstance(family, str) and "family" in perfmet.defaults.keys() - perfmet.settings.keys():
        return perfmet.with_settings(family=family)
    return perfmet
