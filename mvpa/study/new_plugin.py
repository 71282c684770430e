"""Write the package that ``mvpa new-plugin`` starts an author with."""

import re
import shlex
from importlib import resources
from pathlib import Path
from string import Template

from mvpa.plugin.registry import registry
from mvpa.subject.errors import InputError

#: Each template, and where it goes in the new package.
_FILES = {
    "pyproject.toml.in": "pyproject.toml",
    "README.md.in": "README.md",
    "plugin.py.in": "src/$package/__init__.py",
    "test_plugin.py.in": "tests/test_$name.py",
}


def write_plugin(given: str, folder: Path | None = None) -> str:
    """Write a package that offers a model of this name, and return what to do next."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", given):
        raise InputError(
            f"{given!r} cannot name a plugin. Start with a letter, and join letters and digits "
            "with - or _, as in my_centroid. To write it elsewhere, use --folder."
        )
    name = given.replace("-", "_").removeprefix("mvpa_")
    if name in registry().entries["model"] or name.lower() in ("plugins", "toolbox"):
        raise InputError(f"The name {name!r} is taken. Choose another; see mvpa plugins.")
    folder = Path(given) if folder is None else folder
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another name, or another --folder.")
    package = f"mvpa_{name.lower()}"
    words = {"name": name, "package": package, "distribution": package.replace("_", "-")}
    for template, place in _FILES.items():
        text = (resources.files("mvpa.study") / "plugin_template" / template).read_text("utf-8")
        path = folder / Template(place).substitute(words)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(words), encoding="utf-8")
    return (
        f"Wrote the model {name!r} and the perfmet '{name}_margin' to {folder}. Next:\n\n"
        f'    cd {shlex.quote(str(folder))}\n    pip install -e ".[test]"\n    pytest'
    )
