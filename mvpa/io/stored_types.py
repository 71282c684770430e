"""The classes that a stored file may hold.

The tags and the classes' field names are the file format. A class may move, but a change to a tag
or field needs a new format version and a migration in `store`. The tests hold a file of each
version with every class in it.
"""

STORED_TYPES = {
    "BandedResults": "mvpa.analysis.encoding.banded.BandedResults",
    "BootstrapResults": "mvpa.analysis.group.results.BootstrapResults",
    "Controls": "mvpa.analysis.controls.Controls",
    "Created": "mvpa.subject.created.Created",
    "Curve": "mvpa.validation.curves.Curve",
    "EventLocked": "mvpa.prepare.event_locked.EventLocked",
    "Events": "mvpa.subject.events.Events",
    "FilterPath": "mvpa.analysis.glm.FilterPath",
    "Filters": "mvpa.analysis.glm.Filters",
    "Fitted": "mvpa.validation.fit.Fitted",
    "ImportanceMap": "mvpa.analysis.importance.ImportanceMap",
    "Iteration": "mvpa.validation.results.Iteration",
    "LikelihoodPath": "mvpa.analysis.glm.LikelihoodPath",
    "Mask": "mvpa.subject.objects.Mask",
    "NoiseCeiling": "mvpa.analysis.encoding.ceiling.NoiseCeiling",
    "Pattern": "mvpa.subject.objects.Pattern",
    "Pipeline": "mvpa.plugin.pipeline.Pipeline",
    "PrevalenceResults": "mvpa.analysis.group.results.PrevalenceResults",
    "RDM": "mvpa.analysis.rsa.matrix.RDM",
    "RDMComparison": "mvpa.analysis.rsa.compare.Comparison",
    "RDMNoiseCeiling": "mvpa.analysis.rsa.compare.NoiseCeiling",
    "RegionResults": "mvpa.analysis.regions.RegionResults",
    "Regressors": "mvpa.subject.objects.Regressors",
    "Results": "mvpa.validation.results.Results",
    "SearchlightResults": "mvpa.analysis.searchlight.results.SearchlightResults",
    "Selector": "mvpa.subject.objects.Selector",
    "SignFlipResults": "mvpa.analysis.group.results.SignFlipResults",
    "SpaceComparison": "mvpa.analysis.encoding.comparison.SpaceComparison",
    "Subject": "mvpa.subject.subject.Subject",
    "TemplateComparison": "mvpa.analysis.template.comparison.Comparison",
    "Trained": "mvpa.plugin.pipeline.Trained",
}

#: Fields that refer to the analysed data, which a result's file does not repeat.
LEFT_OUT = {("Results", "problem")}
