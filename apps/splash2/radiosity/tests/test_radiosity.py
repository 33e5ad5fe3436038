"""Radiosity against the closed box, and against itself under every schedule."""

import os
import re

import pytest
from native_program import NativeProgram
from PIL import Image

radiosity = NativeProgram("radiosity")
pytestmark = pytest.mark.usefixtures("scratch")

BOX_EMISSION = (0.6, 0.3, 0.1)
BOX_REFLECTANCE = (0.25, 0.5, 0.75)
BOX_RADIOSITY = [e / (1 - r) for e, r in zip(BOX_EMISSION, BOX_REFLECTANCE, strict=True)]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(output, label):
    return [float(word) for word in re.search(f"{label}:(.*)", output)[1].split()]


def solution(output):
    labels = ("to converge", "number of elements", "number of interactions", "Mean radiosity")
    return [values(output, label) for label in labels]


def test_closed_box_tends_to_emission_over_absorption():
    def error(area):
        output = radiosity.verified("-box", "-p", 2, "-en", 1e-4, "-bf", 0.003, "-ae", area)
        found = values(output, "Mean radiosity")
        return max(abs(one / other - 1) for one, other in zip(found, BOX_RADIOSITY, strict=True))

    fine, middling, coarse = error(3000), error(12000), error(50000)
    assert fine < middling < coarse
    assert fine < 0.03


def test_closed_box_looks_even():
    radiosity.verified("-box", "-p", 2, "-en", 1e-3, "-ae", 3000, "--png", "box.png")
    for extremes, expected in zip(Image.open("box.png").getextrema(), BOX_RADIOSITY, strict=True):
        assert extremes == pytest.approx([255 * expected ** (1 / 2.2)] * 2, rel=0.08)


@pytest.mark.parametrize(
    "flags",
    ["-p 2", "-p 3", "-p 8", "-p 60", "-p 4 -tq 1", "-p 4 -pr 1 -pv 1", "-p 5 -pr 999 -pv 999"],
)
def test_solution_does_not_depend_on_the_schedule(flags):
    problem = ("--size", "test", "-bf", 0.03, "-ae", 3000)
    expected = solution(radiosity.output(*problem, "-p", 1))
    assert solution(radiosity.verified(*problem, *flags.split())) == expected


def test_finer_tolerances_refine_further():
    def count(label, *flags):
        return values(radiosity.verified("--size", "test", *flags), label)[0]

    patches = count("Number of patches")
    assert patches == count("elements", "-bf", 1e9) == count("elements", "-ae", 1e9)
    assert patches < count("elements") < count("elements", "-bf", 0.02)
    assert count("to converge") < count("to converge", "-en", 1e-6)


@pytest.mark.parametrize(("scene", "least_patches"), [("-room", 300), ("-largeroom", 1200)])
def test_rooms_verify(scene, least_patches):
    output = radiosity.verified(scene, "-batch", "-p", 2, "-ae", 50000, "-bf", 0.3, "-en", 0.1)
    assert values(output, "Number of patches")[0] > least_patches


def test_prints_the_originals_lines_and_writes_no_file():
    output = radiosity.output("--size", "test", "-verbose", "-s")
    for label in ("Overall start time", "Overall end time", "Total time with initialization"):
        assert re.search(rf"{label} +\d+\n", output)
    assert output.count("total energy") == values(output, "Iterations to converge")[0]
    assert os.listdir() == []


def test_every_stale_page_is_caught():
    assert radiosity.assert_every_stale_page_is_caught("--size", "test", "-p", 1) > 20


def test_bad_command_lines_are_refused():
    assert "only one of" in radiosity.refusal("-room", "-box")
    assert "the limit is 4000000" in radiosity.refusal("-largeroom", "-ae", 1)
    assert "from 1 to 1024" in radiosity.refusal("-p", 5000)
    assert "-bf must be a number" in radiosity.refusal("-bf", "nan")
