"""Raytrace against pixels worked out from the formulas, and against bad input."""

import math
import os
import random
import struct
from pathlib import Path

import pytest
from native_program import NativeProgram
from PIL import Image

raytrace = NativeProgram("raytrace")
pytestmark = pytest.mark.usefixtures("scratch")

# Parallel rays along +z through the unit square: pixel (i, j) is at x = i / 40, y = 1 - j / 40.
VIEW = """geometry scene.geo
rlfile scene.rl
resolution 40 40
eye 0.5 0.5 -1
center 0.5 0.5 -0.5
viewangle 90
project orthographic
background 0 0 1
"""
HEADLIGHT = "light 0.5 0.5 -10000 1 1 1 0\n"
RED, BLUE, BLACK = (255, 0, 0), (0, 0, 255), (0, 0, 0)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shape(elements, colour="1 0 0", finish="1 0 0 1 1"):
    return f"object thing\n{colour} 0 0 0\n{finish}\n0 0 0 0\n{elements}\n"


def square(z, low=0, high=1, **material):
    corners = f"{low} {low} {z}  {high} {low} {z}  {high} {high} {z}  {low} {high} {z}"
    return shape(f"p 1\n4 pnn\n{corners}\n4 0 1 2 3", **material)


# Two spheres of no size, which pin the model's coordinates to the unit cube's.
FRAME = shape("s 2\n0 0 0 0\n1 1 1 0")
BALL = shape("s 1\n0.5 0.5 0.5 0.25")


def read_rl(path):
    data = Path(path).read_bytes()
    width, height = struct.unpack(">II", data[:8])
    rows = [[]]
    for *colour, more in struct.iter_unpack("4B", data[8:]):
        if len(rows[-1]) == width:
            rows.append([])
        rows[-1] += [tuple(colour)] * (more + 1)
    assert [len(row) for row in rows] == [width] * height
    return rows


def write_scene(env, geo):
    Path("scene.env").write_text(env)
    Path("scene.geo").write_text(geo)


def render(objects, settings="ambient 1 1 1\n", flags=()):
    write_scene(VIEW + settings, FRAME + objects)
    raytrace.verified("-p3", *flags, "scene.env")
    return read_rl("scene.rl")


def near(*intensities):
    return pytest.approx(tuple(255 * part for part in intensities), abs=0.6)


def test_sphere_follows_lamberts_law():
    rows = render(BALL, HEADLIGHT + "ambient 0.1 0.1 0.1")
    assert rows[20][26] == near(0.1 + 0.8, 0, 0)
    assert rows[12][20] == near(0.1 + 0.6, 0, 0)
    assert rows[20][31] == BLUE


def test_highlight_has_the_lights_colour():
    ball = shape("s 1\n0.5 0.5 0.5 0.25", finish="0 0.5 0 1 3")
    rows = render(ball, HEADLIGHT + "maxlevel 1")
    assert rows[20][26] == near(*[0.5 * 0.8**3] * 3)


def test_concave_polygon_is_upright_and_not_mirrored():
    corners = "0.11 0.11 0  0.89 0.11 0  0.89 0.39 0  0.39 0.39 0  0.39 0.89 0  0.11 0.89 0"
    rows = render(shape(f"p 1\n6 pnn\n{corners}\n6 0 1 2 3 4 5"))
    assert (rows[10][10], rows[10][30]) == (RED, BLUE)
    assert (rows[30][10], rows[30][30]) == (RED, RED)


@pytest.mark.parametrize(
    ("elements", "cosine"),
    [
        ("p 1\n3 pnn\n0 0 0  1 0 0  0 1 0\n3 0 1 2", 1),
        ("p 1\n3 pny\n0 0 0  1 0 0  0 1 0\n3 4 0 -3 0 1 2", 0.6),
        ("t 1\n3 pnn vnn\n0 0 0  1 0 0  0 1 0\n0 1 2", 1),
        ("t 1\n3 pny vnn\n0 0 0  1 0 0  0 1 0\n0 3 -4 0 1 2", 0.8),
        # At (0.25, 0.25) the corners weigh 2:1:1, so the normal is along (1, 1, -2).
        ("t 1\n3 pnn vny\n0 0 0 0 0 -1  1 0 0 1 0 0  0 1 0 0 1 0\n0 1 2", 2 / math.sqrt(6)),
        ("t 1\n3 pny vny\n0 0 0 0 0 -1  1 0 0 1 0 0  0 1 0 0 1 0\n0 0 1 0 1 2", 2 / math.sqrt(6)),
    ],
)
def test_every_kind_of_face_is_shaded_by_its_normal(elements, cosine):
    rows = render(shape(elements), HEADLIGHT)
    assert rows[30][10] == near(cosine, 0, 0)
    assert rows[10][30] == BLUE


@pytest.mark.parametrize(
    ("settings", "lit"),
    [("0", False), ("1", True), ("0 shadows off", True)],
)
def test_a_light_flagged_0_casts_shadows(settings, lit):
    rows = render(BALL + square(0.9), f"light -9000 0.5 -9000 1 1 1 {settings}")
    assert rows[20][36] == (near(math.sqrt(0.5), 0, 0) if lit else BLACK)


@pytest.mark.parametrize(("limit", "share"), [("", 0.4), ("maxlevel 1", 0), ("minweight 0.5", 0)])
def test_mirror_shows_the_background_within_limits(limit, share):
    rows = render(square(0.5, finish="0 0.4 0 1 1"), limit)
    assert rows[20][20] == near(0, 0, share)


@pytest.mark.parametrize(("index", "colour"), [(1, (0, 0.64, 0)), (1.5, (0.64, 0, 0))])
def test_glass_ball_bends_rays_across_its_axis(index, colour):
    glass = shape("s 1\n0.5 0.5 0.25 0.25", colour="0 0 0", finish=f"0 0 0.8 {index} 1")
    rows = render(glass + square(1, high=0.5) + square(1, low=0.5, colour="0 1 0"))
    assert rows[17][23] == near(*colour)


def test_shading_off_gives_the_front_colour():
    assert render(BALL, "shading off")[20][20] == RED


def test_perspective_spans_the_view_angle():
    rows = render(square(0), "ambient 1 1 1 project perspective")
    assert [rows[20][x] for x in (9, 11, 29, 31)] == [BLUE, RED, RED, BLUE]


def test_model_is_transformed_then_fitted():
    # Twice the size, x and y swapped, and shifted equally on every axis.
    transform = "modelxform 0 2 0 0  2 0 0 0  0 0 2 0  7 7 7 1\nambient 1 1 1"
    moved = render(shape("s 1\n0.3 0.6 0.5 0.21"), transform)
    assert moved == render(shape("s 1\n0.6 0.3 0.5 0.21"))
    assert moved[28][24] == RED


def test_samples_are_averaged_over_the_pixel():
    red, _, blue = render(square(0, high=0.5125), flags=["-a64"])[30][20]
    assert red == pytest.approx(128, abs=8) and red + blue == pytest.approx(255, abs=1)


@pytest.mark.parametrize(
    "method",
    [
        "hu_gridsize 2 hu_maxprims 0 hu_maxsubdiv 4",
        "hu_gridsize 17 hu_maxsubdiv 0 hu_lazy 1 hu_numbuckets 5",
        "block 100 3 bundle 1 7",
        "block 1 1 bundle 500 500",
    ],
)
def test_grids_and_jobs_do_not_change_the_picture(method):
    seed = 20
    print("seed", seed)
    generator = random.Random(seed)

    def points(count):
        return " ".join(f"{generator.uniform(0.1, 0.9):.1f}" for _ in range(3 * count))

    objects = "".join(
        shape(f"s 1\n{points(1)} 0.05", points(1), "0.5 0.3 0.4 1.3 9")
        + shape(f"t 1\n3 pnn vnn {points(3)} 0 1 2", points(1), "0.6 0.3 0 1 9")
        + shape(f"p 1\n4 pnn {points(4)} 4 0 1 2 3", points(1))  # neither flat nor simple
        for _ in range(15)
    )
    light = HEADLIGHT + "ambient 0.2 0.2 0.2\n"
    assert render(objects, light + method) == render(objects, light + "traversal list")


def test_pictures_are_equal_for_every_worker_count():
    pictures = set()
    for workers in (1, 2, 3, 5, 8, 300):
        raytrace.verified("--size", "test", "-p", workers, "--rl", "out.rl")
        pictures.add(Path("out.rl").read_bytes())
    assert len(pictures) == 1


def test_png_and_rl_hold_the_same_picture():
    rows = render(BALL, HEADLIGHT + "resolution 600 20", ["--png", "out.png"])
    assert rows[0] != rows[10]
    assert Image.open("out.png").tobytes() == bytes(c for row in rows for p in row for c in p)


def test_generated_scene_is_saved_only_on_request():
    raytrace.output("--size", "test")
    assert os.listdir() == []
    raytrace.output("--size", "test", "--write-scene", "flake", "--rl", "generated.rl")
    assert "Total time without initialization" in raytrace.output("-m64", "-s", "flake.env")
    assert read_rl("flake.rl") == read_rl("generated.rl")


def test_every_stale_page_is_caught():
    assert raytrace.assert_every_stale_page_is_caught("--size", "test", "-p2") == 16


@pytest.mark.parametrize(
    "outputs", ["--png scene.env", "--rl ./scene.geo", "--png scene.rl", "--rl new --png ./new"]
)
def test_a_picture_replaces_no_input_and_no_other_picture(outputs):
    render(BALL)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would replace" in raytrace.refusal(*outputs.split(), "scene.env")
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_ordinary_variants_read_the_same():
    clean = render(BALL)
    for name, opening in (("scene.env", "# é 1\n#\n"), ("scene.geo", "#A comment,\n2 lines#")):
        text = Path(name).read_text().upper().replace("SCENE.GEO", "scene.geo")
        untidy = "\ufeff" + opening + text.replace("\n", " \r\n\r\n").replace(" ", " \t")
        Path(name).write_bytes(untidy.encode())
    raytrace.output("scene.env")
    assert read_rl("SCENE.RL") == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lihgt 1 1 1", "unknown keyword 'lihgt'"),
        ("resolution 100000 100000", "from 1 to 8192"),
        ("eye 1 nan 1", "`eye` must be a number"),
        ("ambient 1 1", "the input ends where a value of `ambient` should be"),
        ("shadows maybe", "must be on or off"),
        ("center 0.5 0.5 -1", "the same point"),
        ("modelxform 1 0 0 5  0 1 0 0  0 0 1 0  0 0 0 1", "last column"),
        ("modelxform 1 0 0 0  1 0 0 0  0 0 1 0  0 0 0 1", "determinant"),
        ("light 0 0 0 1 1 1 0 " * 33, "at most 32 lights"),
    ],
)
def test_bad_env_names_the_line(line, message):
    write_scene(VIEW + line, BALL)
    refusal = raytrace.refusal("scene.env")
    assert "scene.env:9: " in refusal and message in refusal


@pytest.mark.parametrize(
    ("geo", "line", "message"),
    [
        ("", 1, "the input ends"),
        ("# open\n" + BALL, 1, "no closing #"),
        (BALL + "7", 7, "expected `object`"),
        (shape("q 1"), 5, "must be s, p or t"),
        (shape("s 99999999999"), 5, "from 0 to 2000000"),
        (BALL + shape("s 2000000"), 11, "at most 2000000 elements"),
        (shape("s 2\n0 0 0 1\n0 0"), 7, "the input ends"),
        (shape("s 1\n0 0 0 -1"), 6, "radius"),
        (shape("s 1\n0 0 0 0"), 6, "no element of any size"),
        (shape("t 1\n3 pnn vnn\n0 0 0 1 0 0 0 1 0\n0 1 3"), 8, "from 0 to 2"),
        (shape("p 1\n3 pnn\n0 0 0 1 0 0 0 1 0\n2 0 1"), 8, "a polygon's size"),
        (shape("p 1\n3 vny"), 6, "expected pny or pnn"),
    ],
)
def test_bad_geo_names_the_line(geo, line, message):
    write_scene(VIEW, geo)
    refusal = raytrace.refusal("scene.env")
    assert f"scene.geo:{line}: " in refusal and message in refusal


def test_a_grid_too_costly_to_build_is_refused():
    write_scene(VIEW + "hu_gridsize 128", BALL * 100)
    assert "lower hu_gridsize" in raytrace.refusal("scene.env")


def test_bad_command_lines_are_refused():
    assert "either a .env file or --size" in raytrace.refusal()
    assert "none.env: No such file" in raytrace.refusal("none.env")
    assert "from 1 to 1024" in raytrace.refusal("--size", "test", "-p0")
    assert "cannot write no/x.png" in raytrace.refusal("--size", "test", "--png", "no/x.png")
