"""A MkDocs hook that writes the reference: every public name's docstring, and the examples."""

import inspect
from pathlib import Path

from mkdocs.structure.files import File

import mvpa

#: The top-level names get a page for each layer that they come from.
LAYERS = {
    "io": "Files",
    "subject": "Subjects and errors",
    "prepare": "Preparation",
    "validation": "Cross-validation",
    "analysis": "Analyses",
    "view": "Reports",
    "plugin": "Plugins",
}
#: Names whose readers would not look for them under their layer.
MOVED = {
    "Array": "subject",
    "check_plugin": "plugin",
    "hookimpl": "plugin",
    "side_by_side": "plugin",
}


def entries(prefix, names):
    ordered = sorted(names, key=lambda name: (name[0].isupper(), name))
    return "\n\n".join(f"::: {prefix}.{name}" for name in ordered)


def pages():
    """Return the title and Markdown of each page, by its path."""
    by_layer, namespaces = {layer: [] for layer in LAYERS}, {}
    for name in mvpa.__all__:
        value = getattr(mvpa, name)
        if inspect.ismodule(value):
            text = f"{inspect.getdoc(value)}\n\n{entries(value.__name__, value.__all__)}"
            namespaces[f"reference/{name}.md"] = value.__name__, text
        else:
            by_layer[MOVED.get(name) or value.__module__.split(".")[1]].append(name)
    layers = {f"reference/{k}.md": (LAYERS[k], entries("mvpa", v)) for k, v in by_layer.items()}
    scripts = sorted(Path(__file__).parents[1].glob("examples/*.py"))
    listings = [f"## {s.name}\n\n```python\n{s.read_text('utf-8')}```\n" for s in scripts]
    return layers | namespaces | {"reference/examples.md": ("Example scripts", "\n".join(listings))}


def on_files(files, config):
    section = []
    for path, (title, text) in pages().items():
        files.append(File.generated(config, path, content=f"# {title}\n\n{text}"))
        section.append({title: path})
    config.nav.append({"Reference": section})
    return files
