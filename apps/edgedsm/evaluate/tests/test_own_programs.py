"""Sweeps of a program that knows nothing of EdgeDSM: its input, its check and its regions."""

import json

import pytest

from evaluation.results import read_sweep
from sweeps import edgedsm

SOURCE = r"""
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void prepare(void) {
#pragma omp parallel
  usleep(300000);
}

long solve(long last) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (long at = 1; at <= last; ++at) sum += at;
  return sum;
}

int main(int count, char** words) {
  long last = 0;
  if (scanf("%ld", &last) != 1) last = 3;
  const char* mode = count > 1 ? words[1] : "";
  const int is_parallel = omp_get_max_threads() > 1;
  prepare();
  const long sum = solve(last) + (is_parallel && !strcmp(mode, "wrong"));
  for (int at = 1; at < count; ++at) printf("argument %s\n", words[at]);
  printf("sum %ld by %d threads\r\n", sum, omp_get_max_threads());
  if (is_parallel && !strcmp(mode, "lazy")) return 0;
  FILE* file = fopen("sum.txt", "w");
  fprintf(file, "%ld\n", sum);
  return fclose(file);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "sum"
    path.with_suffix(".c").write_text(SOURCE)
    built = edgedsm("cc", "--distribute", "-g", "-fopenmp", path.with_suffix(".c"), "-o", path)
    assert built.returncode == 0, built.stderr
    return path


def sweep(folder, program, text, baseline="one-node"):
    head = f'programs = "{program}"\nrepeats = 1\nbaseline = "{baseline}"\n'
    (folder / "s.toml").write_text(head + text)
    return edgedsm("sweep", "s.toml", "-o", "out", cwd=folder)


def outcomes(folder):
    return [(s.runs[0].status, s.runs[0].reason) for s in read_sweep(folder / "out").samples]


def test_a_program_gets_its_counts_and_its_input(tmp_path, program):
    (tmp_path / "in.1").write_text("4\n")
    (tmp_path / "in.6").write_text("100\n")
    text = """arguments = "-p {workers} {Nodes}x{threads} {{print}} ${HOME} {}"
        stdin = "in.{workers}"\nthreads = 3\nverify = false"""
    result = sweep(tmp_path, program, text)
    assert result.returncode == 0, result.stderr
    alone, spread = (x.read_text() for x in sorted(tmp_path.glob("out/runs/*.out")))
    assert (
        alone.replace("argument ", "").split()[:8] == "-p 1 1x1 {print} ${HOME} {} sum 10".split()
    )
    assert spread.replace("argument ", "").split()[:3] == ["-p", "6", "2x3"]
    assert "sum 5050 by 6" in spread
    assert json.loads((tmp_path / "out/sweep.json").read_text())["format"] == 2

    (tmp_path / "in.6").write_text("7\n")
    assert "in.6 has changed" in sweep(tmp_path, program, text).stderr


def test_chosen_lines_are_compared_with_the_baselines(tmp_path, program):
    text = r"""[[experiment]]
        arguments = ["right", "wrong"]
        verify-lines = '^sum (\d+) by \d+ threads$'
        [[experiment]]
        verify-lines = "^total"
        """
    assert sweep(tmp_path, program, text).returncode == 1
    assert outcomes(tmp_path) == [
        *[("verified", "")] * 3,
        ("failed", "it printed '7' where the baseline printed '6'"),
        *[("failed", "no line of its output matches '^total'")] * 2,
    ]


def test_files_are_compared_and_one_left_by_another_run_does_not_count(tmp_path, program):
    text = 'arguments = ["right", "wrong", "lazy"]\nverify-files = "./sum.txt"'
    assert sweep(tmp_path, program, text).returncode == 1
    assert outcomes(tmp_path)[1::2] == [
        ("verified", ""),
        ("failed", "./sum.txt differs from the baseline's"),
        ("failed", "it did not write ./sum.txt"),
    ]
    assert (tmp_path / "sum.txt").read_text() == "6\n"

    (tmp_path / "out/runs/0001-sum-1.status").write_text("1\n")
    assert outcomes(tmp_path)[1][0] == "unverified"


def test_only_the_chosen_regions_are_timed(tmp_path, program):
    text = """verify = false
        [[experiment]]\nregions = "solve"\n[[experiment]]\nregions = ["sum.c:9", "sol*"]
        [[experiment]]\nregions = "slove"
        """
    assert sweep(tmp_path, program, text).returncode == 1
    results = read_sweep(tmp_path / "out")
    for at, sample in enumerate(results.samples[:4]):
        stats = json.loads((tmp_path / f"out/runs/{sample.runs[0].name}.json").read_text())
        seconds = {x["name"].partition(".")[0]: x["seconds"] for x in stats["regions"]}
        assert seconds["prepare"] >= 0.29
        assert sample.mean("roi_seconds") == pytest.approx(
            seconds["solve"] + seconds["prepare"] * (at >= 2)
        )
        assert sample.mean("whole_roi_seconds") == stats["roi_seconds"]
    assert results.samples[1].speedup()
    assert "no parallel region is named 'slove'; the run has prepare" in outcomes(tmp_path)[5][1]
    assert any("timed in chosen regions only" in line for line in results.cautions())


@pytest.mark.parametrize(
    ("text", "baseline", "complaint"),
    [
        ('arguments = "-t {worker}"', "none", "unknown placeholder {worker}"),
        ('stdin = "in.{n}"', "none", "stdin: unknown placeholder {n}"),
        ('stdin = "absent"', "none", "stdin: 'absent' is not a file"),
        ('stdin = ["a", "b"]', "none", "stdin: expected text"),
        ('verify-lines = "("', "one-node", "'(' is no regular expression"),
        ('verify-lines = "a"', "none", "compares with the baseline"),
        ('verify-files = "a"\nverify = false', "one-node", "verify = false asks for none"),
        ('regions = "solve"', "native", 'set baseline = "one-node"'),
    ],
)
def test_bad_input_is_refused_before_any_run(tmp_path, program, text, baseline, complaint):
    result = sweep(tmp_path, program, text, baseline)
    assert result.returncode == 2 and complaint in result.stderr, result.stderr
    assert not (tmp_path / "out").exists()
