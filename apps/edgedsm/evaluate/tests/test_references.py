"""A sweep in virtual time takes the references of the user's programs, each of them once."""

import json
import sys
from pathlib import Path

import pytest

from evaluation.command import Edgedsm
from evaluation.results import read_inputs, read_sweep
from evaluation.runner import sweep
from sweeps import projected, write_files

HEAD = 'virtual-time = true\nbaseline = "none"\nrepeats = 2\n'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a sweep with the stand-in, and gives its exit status and the runs that it added."""
    monkeypatch.chdir(tmp_path)
    for name in ("bin/edgedsm", "libexec/edgedsm/fft", "mine", "in.txt", "costs.toml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("text")
    command = tmp_path / "bin/edgedsm"
    command.write_text(
        f"#!{sys.executable} -B\nimport sys\nsys.path = {sys.path!r}\n"
        "import fake_projector\nsys.exit(fake_projector.main(*sys.argv[1:]))\n"
    )
    command.chmod(0o755)

    def run(text, retry=False):
        Path("s.toml").write_text(text)
        Path("log").write_text("")
        status = sweep(Edgedsm(command), Path("s.toml"), Path("out"), False, retry)
        return status, [json.loads(line) for line in Path("log").read_text().splitlines()]

    return run


def test_one_reference_serves_all_runs_with_as_many_workers(run):
    text = f"""{HEAD}programs = "./mine {{workers}}"\nnodes = [2, 4]\nthreads = [1, 2]\ncores = 2
        cpu-speed = 0.5\nmachine = "costs.toml"\ndelay = "2us"\nstdin = "in.txt"
        """
    status, runs = run(text)
    assert status == 0 and len(runs) == 8 + 3
    references = {x["stats"]: x for x in runs if "reference" not in x}
    assert [x["threads"] for x in references.values()] == ["2", "4", "8"]
    for at, job in enumerate(runs):
        if "reference" in job:
            reference = references[job["reference"]]
            workers = str(int(job["nodes"]) * int(job["threads"]))
            assert runs.index(reference) < at
            assert (reference["nodes"], reference["threads"]) == ("1", workers)
            assert reference["command"] == job["command"] == ["./mine", workers]
            assert all(reference[k] == job[k] for k in ("virtual-time", "cpu-speed", "machine"))
            assert reference["input"] == "text" and not {"cores", "delay"} & reference.keys()

    _, later = run(text.replace("repeats = 2", "repeats = 3"))
    assert len(later) == 4 and all(job["reference"] in references for job in later)


@pytest.mark.parametrize(
    "text",
    [
        'programs = "fft"\nnodes = 4',
        'programs = "./mine"\nnodes = 1',
        'programs = "./mine"\nnodes = 4\nreference = "in.txt"',
    ],
)
def test_no_program_runs_once_more_without_need(run, text):
    status, runs = run(HEAD + text)
    assert status == 0 and len(runs) == 2
    assert {job.get("reference") for job in runs} <= {None, "in.txt"}


def test_a_failed_reference_fails_its_runs_until_they_are_retried(run):
    text = HEAD + 'programs = "./mine"\nnodes = 4'
    Path("broken").touch()
    status, runs = run(text)
    assert (status, len(runs)) == (1, 1)
    reasons = [failed.reason for _, failed in read_sweep(Path("out")).left_out()]
    assert len(reasons) == 2 and all("reference run on one node failed" in x for x in reasons)
    Path("broken").unlink()
    status, runs = run(text, retry=True)
    assert (status, len(runs)) == (0, 3)


def test_runs_that_differ_only_in_the_file_of_their_reference_are_repeats(tmp_path):
    write_files(tmp_path, *(projected(1, reference=x) for x in ("a.json", "b.json", "none")))
    assert [len(sample.runs) for sample in read_inputs([tmp_path])[0].samples] == [2, 1]
