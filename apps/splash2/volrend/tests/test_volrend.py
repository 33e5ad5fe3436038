"""Volrend against a volume whose picture is known, and against bad input."""

import itertools
import math
import os
import random
import struct
from pathlib import Path

import pytest
from native_program import NativeProgram
from PIL import Image, ImageChops, ImageStat

volrend = NativeProgram("volrend")
pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def header(lengths, order="<", version=1, count=None):
    stage = [0, 0, 0, *(length - 1 for length in lengths), *lengths]
    count = math.prod(lengths) if count is None else count
    return struct.pack(f"{order}29HI", version, *stage * 3, 0, count)


def write_volume(lengths, density, order="<"):
    places = itertools.product(*map(range, reversed(lengths)))
    voxels = bytes(density(x, y, z) for z, y, x in places)
    Path("volume.den").write_bytes(header(lengths, order) + voxels)


def ball(centre, radius, peak=255):
    return lambda *place: int(min(max(96 + 80 * (radius - math.dist(place, centre)), 0), peak))


def frames(stem="volume", kind="tiff"):
    return [Image.open(path).copy() for path in sorted(Path().glob(f"{stem}_*.{kind}"))]


def test_ball_is_round_and_lit_by_the_formula():
    write_volume((41, 41, 41), ball((20, 20, 20), 15))
    volrend.verified(2, "volume")
    side = int(39 * math.sqrt(3))
    middle = side // 2
    assert len(frames()) == 4
    for frame in frames():
        assert frame.size == (side, side)
        assert frame.getbbox() == pytest.approx([middle - 15] * 2 + [middle + 16] * 2, abs=1)

    # In the first frame, with x right, y down and z away, the light is low on the left.
    light = (-0.62, 0.78, -0.03)
    for right, down in [(0, 0), (8, -8), (-5, 5), (-8, 9)]:
        normal = [right / 14.6, down / 14.6, -math.sqrt(1 - (right**2 + down**2) / 14.6**2)]
        facing = max(sum(a * b for a, b in zip(normal, light, strict=True)), 0)
        shade = 30 + 100 * facing + 130 * facing**10
        dimming = 1 - 0.6 * (middle + 14.6 * normal[2]) / side
        found = frames()[0].getpixel((middle + right, middle + down))
        assert found == pytest.approx(shade * dimming, rel=0.15)


@pytest.mark.parametrize(
    ("centre", "shift"),
    [((45, 25, 25), (16.2, -5.9)), ((25, 45, 25), (-11.8, -8.1)), ((25, 25, 45), (0, 17.3))],
)
def test_the_first_slice_is_on_top_and_seen_from_above(centre, shift):
    write_volume((51, 51, 51), ball(centre, 3))
    volrend.output(1, "volume")
    frame = frames()[0]
    left, top, right, bottom = frame.getbbox()
    found = ((left + right - frame.width) / 2, (top + bottom - frame.height) / 2)
    assert found == pytest.approx(shift, abs=1)


def test_volume_turns_three_degrees_a_frame():
    # The ball lies 20 voxels along x, which the first frame has turned by -36 degrees about y.
    write_volume((55, 15, 15), ball((47, 7, 7), 3))
    volrend.verified(1, "volume", 13)
    assert len(frames()) == 39
    for step, frame in enumerate(frames()[13:26]):
        left, _, right, _ = frame.getbbox()
        expected = 20 * math.cos(math.radians(3 * step - 36))
        assert (left + right - frame.width) / 2 == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(("peak", "visible"), [(96, False), (97, True)])
def test_densities_up_to_96_are_transparent(peak, visible):
    write_volume((20, 20, 20), ball((10, 10, 10), 6, peak))
    volrend.verified(1, "volume")
    assert (frames()[0].getbbox() is not None) == visible


@pytest.mark.parametrize("lengths", [(4, 4, 4), (4, 70, 5), (35, 18, 19)])
def test_skipping_misses_no_speck(lengths):
    seed = 7
    print("seed", seed)
    generator = random.Random(seed)
    write_volume(lengths, lambda x, y, z: 255 * (generator.random() < 0.04 or max(x, y) <= 1))
    volrend.verified(3, "volume", 31)
    volrend.verified(3, "volume", 2, "-a")
    assert any(frame.getbbox() for frame in frames())


@pytest.mark.parametrize("flags", [(), ("-a",)])
def test_frames_are_equal_for_every_worker_count(flags):
    films = set()
    for workers in (1, 2, 3, 6, 8, 29):
        volrend.verified("--size", "test", "-p", workers, "--tiff", "out", *flags)
        films.add(tuple(frame.tobytes() for frame in frames("out")))
    assert len(films) == 1 and len(set(films.pop())) == 4


def test_adaptive_sampling_casts_fewer_rays_for_a_like_picture():
    def rays(*flags):
        lines = volrend.output("--size", "test", "-p2", *flags).splitlines()
        assert "node\tframe\ttime\titime\trays\thrays\tsamples\ttrilirped" in lines
        return sum(int(line.split("\t")[4]) for line in lines if line[:1].isdigit())

    assert rays("--tiff", "full") == 4 * 102 * 102
    assert rays("--tiff", "adaptive", "-a") < 102 * 102 * 2
    difference = ImageChops.difference(frames("full")[0], frames("adaptive")[0])
    assert 0 < ImageStat.Stat(difference).mean[0] < 0.5


def test_generated_volume_is_saved_only_on_request():
    volrend.output("--size", "test")
    assert os.listdir() == []
    volrend.output("--size", "test", "--write-volume", "head", "--png", "generated")
    assert Path("head.den").read_bytes()[:62] == header((64, 64, 56))
    assert "would replace head.den" in volrend.refusal(2, "head", "--write-volume", "./head")
    volrend.output(2, "head.den")
    saved = [frame.tobytes() for frame in frames("head")]
    assert len(saved) == 4 and saved == [frame.tobytes() for frame in frames("generated", "png")]


def test_either_byte_order_reads_the_same():
    pictures = set()
    for order in "<>":
        write_volume((12, 13, 14), ball((5, 6, 7), 4), order)
        volrend.output(1, "volume")
        pictures.add(frames()[0].tobytes())
    assert len(pictures) == 1 and any(pictures.pop())


@pytest.mark.parametrize("flags", [(), ("-a",)])
def test_every_stale_page_is_caught(flags):
    assert volrend.assert_every_stale_page_is_caught("--size", "test", "-p2", *flags) >= 6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "offset 0: the file ends inside its 62-byte header"),
        (header((4, 4, 4))[:40], "offset 40: the file ends inside"),
        (header((4, 4, 4), version=2), "offset 0: this is not a .den file"),
        (b"\x1f\x8b" + bytes(99), "offset 0: this is gzip data"),
        (header((4, 3, 4)), "offset 52: the length along y must be from 4 to 1024, not 3"),
        (header((4, 4, 65535)), "offset 54: the length along z"),
        (header((1024, 1024, 1024)), "offset 50: 1024 x 1024 x 1024 is over the limit"),
        (header((4, 4, 4), count=65), "offset 58: the voxel count is 65"),
        (header((512, 512, 512)) + bytes(8), "offset 70: the file ends after 8 of its"),
        (header((4, 4, 4)) + bytes(65), "offset 126: the file goes on"),
    ],
    ids=lambda value: value if isinstance(value, str) else "den",
)
def test_bad_volume_names_the_offset(content, message):
    Path("volume.den").write_bytes(content)
    assert f"volume.den: {message}" in volrend.refusal(1, "volume")


def test_bad_command_lines_are_refused():
    assert "WORKERS STEM" in volrend.refusal()
    assert "none.den: No such file" in volrend.refusal(1, "none")
    assert "WORKERS must be a whole number from 1 to 1024" in volrend.refusal(0, "none")
    assert "STEPS must be" in volrend.refusal(1, "none", 10**9)
    assert "cannot write no/x_0000.tiff" in volrend.refusal("--size", "test", "--tiff", "no/x")
