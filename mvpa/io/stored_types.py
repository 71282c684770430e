"""The classes that a stored file may hold.

The tags and the classes' field names are the file format. A class may move, but a change to a tag
or field needs a new format version and a migration in `store`.
"""

STORED_TYPES = {
    "Created": "mvpa.subject.created.Created",
    "Curve": "mvpa.validation.tuning.Curve",
    "EventLocked": "mvpa.prepare.event_locked.EventLocked",
    "Events": "mvpa.subject.events.Events",
    "Fitted": "mvpa.validation.fit.Fitted",
    "Iteration": "mvpa.validation.results.Iteration",
    "Mask": "mvpa.subject.objects.Mask",
    "Pattern": "mvpa.subject.objects.Pattern",
    "Pipeline": "mvpa.plugin.pipeline.Pipeline",
    "Regressors": "mvpa.subject.objects.Regressors",
    "Results": "mvpa.validation.results.Results",
    "Selector": "mvpa.subject.objects.Selector",
    "Subject": "mvpa.subject.subject.Subject",
    "Trained": "mvpa.plugin.pipeline.Trained",
}

#: Fields that refer to the analysed data, which a result's file does not repeat.
LEFT_OUT = {("Results", "problem")}
