"""Cholesky on matrices of the user's own, on the native build."""

import random
import re

import pytest
from bundled import native


def harwell_boeing(columns, width=5, title="A test matrix"):
    """`columns` holds each column's rows, from 1."""

    def cards(numbers, size):
        fields = [f"{number:{size}}" for number in numbers]
        return ["".join(fields[at : at + 16]) for at in range(0, len(fields), 16)]

    pointers, rows = [1], []
    for column in columns:
        rows += column
        pointers.append(len(rows) + 1)
    first, second = cards(pointers, 8), cards(rows, width)
    counts = (len(first) + len(second), len(first), len(second), 0, 0)
    header = [
        f"{title:80}",
        "".join(f"{count:14}" for count in counts),
        f"{'PSA':14}{len(columns):14}{len(columns):14}{len(rows):14}{0:14}",
        f"{'(16I8)':16}(16I{width})",
    ]
    return "\n".join(header + first + second) + "\n"


def random_columns(generator, order, density):
    columns = [
        [column] + [row for row in range(column + 1, order + 1) if generator.random() < density]
        for column in range(1, order + 1)
    ]
    for column in columns:
        generator.shuffle(column)
    return columns


def expected_counts(columns):
    """The factor's entries and operations, by elimination on sets."""
    filled = [set(column) for column in columns]
    for pivot, column in enumerate(filled, 1):
        if below := column - {pivot}:
            filled[min(below) - 1] |= below
    return sum(map(len, filled)), sum(len(column) ** 2 for column in filled)


def factor(data, *arguments):
    output = native("cholesky", "-t", "--verify", *arguments, stdin=data)
    assert {"PASSED", "VERIFIED"} <= set(output.splitlines())
    return tuple(
        int(re.search(rf"^(\d+) {what}", output, re.MULTILINE)[1])
        for what in ("entries in the factor", "operations for factorization")
    )


@pytest.mark.parametrize("seed", range(40))
def test_factors_a_random_matrix(seed):
    generator = random.Random(seed)
    order = generator.randint(1, 200)
    columns = random_columns(generator, order, generator.choice([0, 1, 2, 4, 10, order]) / order)
    options = ["-p", generator.choice([1, 2, 3, 4, 6, 16]), "-B", generator.choice([2, 5, 32])]
    assert factor(harwell_boeing(columns).encode(), *options) == expected_counts(columns)


SAMPLE = random_columns(random.Random(1), 30, 0.2)
TEXT = harwell_boeing(SAMPLE)
FORMS = {
    "touching fields": harwell_boeing(SAMPLE, width=2).encode(),
    "blank title": harwell_boeing(SAMPLE, title="").encode(),
    "numeric title": harwell_boeing(SAMPLE, title="1 2 3 4").encode(),
    "crlf and bom": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "blank lines": ("\n" + TEXT.replace("\n", "\n \n")).encode(),
    "other spacing": re.sub(" +", " ", TEXT).replace("\n", " \n\t").encode(),
    "lower case": TEXT.lower().encode(),
    "with values": (TEXT.replace("PSA", "RSA") + " 1.0E+00\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_an_ordinary_variant_alike(form, tmp_path):
    path = tmp_path / "my matrix"
    path.write_bytes(FORMS[form])
    assert factor(b"", path) == expected_counts(SAMPLE)


SMALL = harwell_boeing([[1, 2], [2, 3], [3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: the input ends where the title should be"),
        ("%%MatrixMarket matrix\n", "1: this is a Matrix Market file"),
        (SMALL.replace("PSA", "PUA"), "3: the matrix's type must be PSA or RSA"),
        (SMALL.replace("   3 ", "   99999999999 ", 1), "3: the number of rows must be"),
        (SMALL.replace("   3 ", "   4 ", 1), "3: the number of columns must be 4"),
        (SMALL.replace("(16I5)", "(16F5)"), "4: expected the format of the row indices"),
        (SMALL.replace("5       6", "2       6"), "5: a column pointer must be"),
        (SMALL.replace("       6", "       6 7"), "5: more column pointers"),
        (SMALL[:-6], "6: the input ends where a row index should be"),
        (SMALL[:-1] + " 3", "6: more row indices"),
        (harwell_boeing([[1, 4], [2], [3]]), "6: a row index must be a whole number from 1 to 3"),
        (harwell_boeing([[1], [2, 1], [3]]), "6: row 1 of column 2 is above the diagonal"),
        (harwell_boeing([[1, 1], [2], [3]]), "6: row 1 of column 1 is given twice"),
        (harwell_boeing([[1], [3], [3]]), "6: column 2 has no diagonal entry"),
    ],
    ids=lambda value: value if value[1:2] == ":" else "",
)
def test_an_error_gives_the_file_and_line(text, message, tmp_path):
    path = tmp_path / "matrix"
    path.write_text(text)
    assert f"{path}:{message}" in native("cholesky", path, status=2)


def test_refuses_a_small_matrix_that_fills_in_completely():
    order = 50000
    arrow = [list(range(1, order + 1))] + [[column] for column in range(2, order + 1)]
    message = native("cholesky", stdin=harwell_boeing(arrow).encode(), status=2)
    assert f"the factor would have {order * (order + 1) // 2} entries" in message
