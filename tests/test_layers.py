"""Each layer imports only from those below it, and the top one offers the public names."""

import re
from pathlib import Path

import pytest

import restride as rs

ROOT = Path(__file__).parents[1]
# From the bottom. `restride_cuda` is a target, which the runtime loads by name as it does plug-ins.
LAYERS = ["lazy", "plan", "host", "runtime", "restride_cuda", "interop", "ops", "workload", "top"]
TOP = {"__init__", "__main__", "opencl", "testing"}
IMPORT = re.compile(r"^\s*(?:from|c?import)\s+(?:[\w.]+,\s*)*(restride[\w.]*|\.)", re.MULTILINE)
# A module or a header that is named in a string. One that is filled in later could be any.
STRING = re.compile(r"""["'](restride[./](?:\w+[./]|\{)|restride\.(?:opencl|testing))""")


def layer_of(name):
    package, first, *_ = [*re.split(r"[./]", name), "__init__"]
    if package == "restride_cuda":
        return package
    return first if first in LAYERS else "top"


def upward_imports(layer, source):
    names = IMPORT.findall(source) + STRING.findall(source)
    return [name for name in names if LAYERS.index(layer_of(name)) > LAYERS.index(layer)]


def sources():
    for root in (ROOT / "pyx", ROOT / "pyx_cuda"):
        for path in root.rglob("*"):
            if path.suffix in (".py", ".pyi", ".pyx", ".pxd", ".h"):
                yield path.relative_to(root), path.read_text()


def test_no_layer_imports_from_above():
    found = {str(path): upward_imports(layer_of(str(path)), text) for path, text in sources()}
    assert found and {path: names for path, names in found.items() if names} == {}


def test_every_file_is_in_a_known_layer():
    unplaced = [path for path, _ in sources() if layer_of(str(path)) == "top"]
    assert {Path(path.parts[1]).stem for path in unplaced} == TOP


@pytest.mark.parametrize(
    "line",
    [
        "from restride.ops.job cimport transfer",
        "    import numpy, restride.workload.steps",
        "cimport restride.interop.array",
        "from restride import copyto",
        "import restride as rs",
        "from restride_cuda import target",
        "from ..ops import boxes",
        "import_module('restride.ops.boxes')",
        'import_module(f"restride.{home}")',
    ],
)
def test_each_way_to_import_is_seen(line):
    assert upward_imports("runtime", line) and not upward_imports("top", line)


@pytest.mark.parametrize("package", [rs, rs.runtime], ids=lambda package: package.__name__)
def test_every_public_name_is_listed_and_loads(package):
    assert set(package.__all__) <= set(dir(package))
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        _ = package.nothing
