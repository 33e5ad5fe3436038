"""A layer compiles with its own headers, and cannot include those of a layer declared after it."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from jobs import BUILD


@dataclass
class Layer:
    target: str
    folder: str
    view: str
    include_path: str

    def files(self, pattern):
        return sorted(Path(self.view, self.folder).rglob(pattern))

    def headers(self):
        return {str(path.relative_to(self.view)) for path in self.files("*.hpp")}

    def preprocess(self, source):
        flags = [f"-I{folder}" for folder in self.include_path.split(";") if folder]
        command = [COMPILER, "-std=c++20", "-E", "-P", *flags, "-x", "c++", "-"]
        return subprocess.run(command, input=source, capture_output=True, text=True, cwd=BUILD)

    def finds(self, headers):
        source = "".join(f'#if __has_include("{name}")\n"{name}"\n#endif\n' for name in headers)
        done = self.preprocess(source)
        assert done.returncode == 0, done.stderr
        return set(re.findall('"(.+)"', done.stdout))


COMPILER, *ROWS = (BUILD / "tests" / "layers.txt").read_text().splitlines()
LAYERS = [Layer(*row.split("\t")) for row in ROWS]
each_layer = pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.target)


@each_layer
def test_a_layer_finds_its_own_headers_and_none_from_further_down(layer):
    end = LAYERS.index(layer) + 1
    # Two parts of the project may each have a folder and a header of the same name.
    above = set().union(*(other.headers() for other in LAYERS[:end]))
    below = set().union(*(other.headers() for other in LAYERS[end:])) - above
    assert layer.finds(layer.headers() | below) == layer.headers()


@each_layer
def test_no_include_climbs_out_of_its_folder(layer):
    climbing = re.compile(r'^#include ["<](/|\S*\.\./)', re.MULTILINE)
    assert [path for path in layer.files("*.[ch]pp") if climbing.search(path.read_text())] == []


def test_an_include_that_points_down_does_not_compile():
    (link,) = (layer for layer in LAYERS if layer.target == "multiedge_link")
    assert link.preprocess('#include "core/units.hpp"').returncode == 0
    done = link.preprocess('#include "driver/job/key.hpp"')
    assert done.returncode != 0 and "driver/job/key.hpp" in done.stderr
