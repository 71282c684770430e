"""Print the benchmark table.

Each ``bench_*`` function of each module here yields rows. Arguments narrow the run to the
functions whose ``module.name`` contains one of them.
"""

import compileall
import importlib
import pkgutil
import sys
import time
import traceback
import warnings

import benchmarks
import mvpa
import mvpa_plugins
from benchmarks.harness import HEADER
from mvpa_plugins.models import first_use


def show(function):
    """Print a function's rows, and say whether all met their targets. A failure ends only it."""
    met, start = True, time.monotonic()
    try:
        for row in function():
            print(row, flush=True)
            met &= row.ratio >= row.target
    except Exception:
        traceback.print_exc()
        met = False
    seconds = time.monotonic() - start
    print(f"{function.__module__}.{function.__name__} took {seconds:.0f} s", file=sys.stderr)
    return met


def main(words):
    warnings.simplefilter("ignore")
    # pip compiles what it installs, peers included, but not a package that is being edited.
    for package in (mvpa, mvpa_plugins):
        compileall.compile_dir(package.__path__[0], quiet=1)
    # Otherwise a fresh install times the slower ways that spare first calls the compiling.
    first_use._SPARE_SECONDS = first_use._FEW_FITS = 0
    print(HEADER, flush=True)
    missed = False
    for found in pkgutil.iter_modules(benchmarks.__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"benchmarks.{found.name}")
        for name, function in list(vars(module).items()):
            wanted = not words or any(word in f"{found.name}.{name}" for word in words)
            if name.startswith("bench_") and wanted:
                missed |= not show(function)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
