"""Repeats the MultiEdge paper's application figures in virtual time. The same command resumes."""

import argparse
import itertools
import json
import signal
import sys
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from evaluation import labels
from evaluation.command import Edgedsm
from evaluation.common import Json, Refusal, printable, replace_file, suggestion
from evaluation.curves import scaling
from evaluation.look import Look
from evaluation.metrics import PATH_KINDS, PATH_PARTS
from evaluation.plan import make_plan, reference_run
from evaluation.report import COLUMN_INCHES, report
from evaluation.results import Results, Sample, read_sweep
from evaluation.runner import progress_bar, sitting
from evaluation.sweep_file import parse_sweep
from evaluation.tables import number, path_shares
from papers import PAGE, with_table

PAPER = tomllib.loads(Path(__file__).with_name("table1.toml").read_text())
NETWORKS = ("1L-1G", "1L-10G", "2L-1G", "2Lu-1G")
NODES = (1, 2, 4, 8, 16)
QUICK_NODES = (4, 16)
LEAST_COMPUTING = 0.8
MOST_NODES = 128
TIMEOUT_SECONDS = {"quick": 900, "full": 86400}
NETWORK_COLUMNS = {
    "extra frames %": "extra_frames_percent",
    "out of order %": "out_of_order_percent",
    "protocol CPU %": "protocol_cpu_percent",
}


@dataclass(frozen=True)
class Problem:
    program: str
    size: str
    paper_seconds: float  # on one of the paper's processors

    @property
    def trials(self) -> int:
        """Runs that set its speed, and each reference. A short run is easily disturbed."""
        return 1 if PAPER["programs"][self.program].get("is_long") else 3

    @staticmethod
    def of(program: str, form: str) -> "Problem":
        row = PAPER["programs"][program]
        if form == "quick" and "quick_work" in row:
            return Problem(program, "bench", row["seconds"] * row["quick_work"])
        return Problem(program, "paper", row["seconds"])


@dataclass(eq=False)
class Projected(Sample):
    """Its processor is slowed until its computing takes the paper's sequential time."""

    slowed_seconds: float = 0

    def sequential_seconds(self) -> float | None:
        return self.slowed_seconds if self.good else None

    def computing(self) -> float:
        """All workers' computing over that of one alone. Cold caches on the host raise it."""
        return (self.mean("time_compute") or 0) * self.workers / self.slowed_seconds

    def doubt(self) -> str:
        """The workers cannot together compute for much less than one did alone."""
        share = self.computing()
        if share >= LEAST_COMPUTING:
            return ""
        return (
            f"{self.command_text}, {labels.settings_label(self, self.settings)}: its workers "
            f"computed for only {share:.0%} of the sequential time, so its speedup is too high."
        )


@dataclass
class Points:
    """Each point is a sweep of its own, so that a later choice of points finds those it shares."""

    edgedsm: Edgedsm
    folder: Path
    form: str
    retry: bool
    bar: tqdm

    def run(self, problem: Problem, name: str, settings: Json) -> Sample:
        keys = {
            "programs": f"{problem.program} --size {problem.size}",
            "repeats": 1,
            "baseline": "none",
            "timeout": TIMEOUT_SECONDS[self.form],
            "virtual-time": True,
            "runs": "off",  # the paper sent single frames
        }
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (keys | settings).items())
        plan = make_plan(parse_sweep(text, name, False, self.edgedsm.setting_names), self.edgedsm)
        path = self.folder / problem.program / name
        with sitting(self.edgedsm, plan, text, path) as runner:
            waiting = runner.waiting(self.retry)
            self.bar.n += len(runner.slots) - len(waiting)
            for slot in waiting:
                runner.run(slot, self.bar)
        return read_sweep(path).samples[0]

    def reference(self, problem: Problem, workers: int) -> Json:
        """The setting that names it. One reference serves all networks, so they compare fairly."""
        name = f"reference-{workers}"
        done = self.bar.n
        found = self.run(problem, name, reference_run(workers) | {"repeats": problem.trials})
        self.bar.n = done
        runs = (self.folder / problem.program / name / "runs").absolute()
        least = min(found.good, key=lambda run: run.metrics["time_compute"], default=None)
        return {"reference": str(runs / f"{least.name}.json")} if least else {}


def project(points: Points, problem: Problem, clusters: Sequence[tuple[str, int]]) -> list[Sample]:
    """A run on one node, at this machine's speed, shows how much slower the paper's was."""
    alone = points.run(problem, "speed", {"nodes": 1, "repeats": problem.trials})
    computing = min(alone.values("time_compute"), default=0)
    speed = max(PAPER["least_cpu_speed"], float(f"{computing / problem.paper_seconds:.4g}"))
    samples: list[Sample] = []
    for network, nodes in clusters:
        found = alone
        if computing:
            # One node uses no network, so one run stands for all of them.
            used = network if nodes > 1 else NETWORKS[0]
            settings = {"nodes": nodes, "net": used, "delay": PAPER["delay"], "cpu-speed": speed}
            if nodes > 1:
                settings |= points.reference(problem, nodes)
            found = points.run(problem, f"{used}-{nodes}", settings)
        elif alone.good:
            raise Refusal(f"{problem.program}: its run on one node shows no time spent computing")
        else:
            points.bar.n += 1
        place = {"nodes": str(nodes), "net": network}
        command = [problem.program, *["--size", problem.size] * (problem.size != "paper")]
        samples.append(Projected(network, command, place, found.runs, None, computing / speed))
    return samples


def paper_speedup(program: str, network: str, nodes: int) -> str:
    row = PAPER["programs"][program]
    if network == "1L-10G":
        return row["speedup_10g"] if nodes == 4 else ""
    return (row["speedup_1g"] if network == "1L-1G" else "as on 1L-1G") if nodes == 16 else ""


def _largest_cause(sample: Sample) -> str:
    causes = [(s, f"{kind} {name}") for kind in PATH_KINDS for name, s in sample.path_causes(kind)]
    return max(causes)[1] if causes else ""


def _markdown(rows: Sequence[Sequence[str]]) -> list[str]:
    def cell(text: str) -> str:
        return "".join("\\" * (c in "\\`*_[]<>|&~$") + c for c in printable(text))

    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return [f"| {' | '.join(map(cell, line))} |" for line in lines]


def tables(results: Results, form: str) -> str:
    speedups = [["projected speedup", "paper", *(f"{x} %" for x in PATH_PARTS), "costliest"]]
    network = [["cpu-speed", "sequential seconds", "projected seconds", *NETWORK_COLUMNS]]
    network[0].append("computing, x sequential")
    points = [["program", "network", "nodes"]]
    for sample in results.samples:
        nodes = sample.settings["nodes"]
        marks = labels.marks(sample).replace(labels.PROJECTED, "")
        points.append([f"{sample.command_text} {marks}".strip(), sample.experiment, nodes])
        paper = paper_speedup(sample.command[0], sample.experiment, int(nodes))
        shares = path_shares(sample)
        speedups.append([number(sample.speedup()), paper, *shares, _largest_cause(sample)])
        speed = sample.good[0].cpu_speed if sample.good else None
        means = map(sample.mean, ["roi_seconds", *NETWORK_COLUMNS.values()])
        computing = sample.computing() if isinstance(sample, Projected) and sample.good else None
        network.append([*map(number, [speed, sample.sequential_seconds(), *means, computing])])
    used = labels.legend(labels.marks(*results.samples).replace(labels.PROJECTED, ""))
    notes = [
        f"The {form} form, one run a point. The shares are of each run's critical path.",
        *(f"{sentence}." for sentence in labels.provenance(results.samples)),
        used and f"({used})".replace("*", r"\*"),
        *results.cautions(),
        *(s.doubt() for s in results.samples if isinstance(s, Projected) and s.good),
    ]
    blocks = [
        _markdown([point + row for point, row in zip(points, table, strict=True)])
        for table in (speedups, network)
    ]
    return "\n\n".join("\n".join(lines) for lines in [*blocks, list(filter(None, notes))])


def _some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        spelt = {name.lower(): name for name in known}
        words = [word.strip().lower() for word in text.split(",")]
        for word in words:
            if word not in spelt:
                cure = suggestion(word, known) or f"; choose from {','.join(known)}"
                raise argparse.ArgumentTypeError(f"there is no '{word}'{cure}")
        return [spelt[word] for word in dict.fromkeys(words)]

    return parse


def _node_counts(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and 1 <= int(word) <= MOST_NODES for word in words):
        raise argparse.ArgumentTypeError(f"{text!r}: expected counts from 1 to {MOST_NODES}")
    return sorted(set(map(int, words)))


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    programs = list(PAPER["programs"])
    parser = argparse.ArgumentParser("./dev papers projected", description=__doc__)
    add = parser.add_argument
    add("--full", action="store_true", help="Table 1's sizes, 1 to 16 nodes and all four networks")
    add("--programs", type=_some_of(programs), default=programs, metavar="A,B", help="[all eight]")
    add("--nodes", type=_node_counts, metavar="N,N", help="[4,16; with --full 1,2,4,8,16]")
    add("--networks", type=_some_of(NETWORKS), metavar="A,B", help="[1L-1G; with --full all]")
    add("--retry-failed", action="store_true", help="run failed points again")
    add("--write", action="store_true", help="put the curves and tables into docs/papers.md")
    add("-o", "--output", type=Path, metavar="DIR", help="[build/papers/projected-quick or -full]")
    add("--build", type=Path, default=Path("build"), help="the build tree")
    options = parser.parse_args(arguments)
    options.form = "full" if options.full else "quick"
    options.nodes = options.nodes or (NODES if options.full else QUICK_NODES)
    options.networks = options.networks or (NETWORKS if options.full else NETWORKS[:1])
    options.output = options.output or options.build / "papers" / f"projected-{options.form}"
    return options


def collect(options: argparse.Namespace) -> Results:
    edgedsm = Edgedsm((options.build / "bin" / "edgedsm").resolve())
    edgedsm.refuse_settings_in_environment()
    clusters = [(network, nodes) for network in options.networks for nodes in options.nodes]
    samples = []
    problems = [Problem.of(program, options.form) for program in options.programs]
    with progress_bar(sum(problem.trials + len(clusters) for problem in problems)) as bar:
        points = Points(edgedsm, options.output, options.form, options.retry_failed, bar)
        for problem in problems:
            samples += project(points, problem, clusters)
    samples.sort(key=lambda sample: options.networks.index(sample.experiment))
    return Results("The MultiEdge paper's programs, projected", str(options.output), samples)


def write_page(results: Results, form: str, page: Path) -> None:
    """The curves have every point, and the tables those for which the paper gives a speedup."""
    compared = [
        sample
        for sample in results.samples
        if sample.experiment in ("1L-1G", "1L-10G")
        and paper_speedup(sample.command[0], sample.experiment, int(sample.settings["nodes"]))
    ]
    figure = page.parent / "figures" / "projected.svg"
    for curves in itertools.islice(scaling(results.samples), 1):
        replace_file(figure, curves.render("svg"))
    picture = f"![Projected speedups on the paper's networks](figures/{figure.name})"
    text = tables(replace(results, samples=compared), form)
    replace_file(page, with_table(page.read_text(), "projected", f"{picture}\n\n{text}"))


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    results = collect(options)
    print(tables(results, options.form), flush=True)
    for sample, run in results.left_out():
        place = f"{sample.command_text}, {labels.settings_label(sample, sample.settings)}"
        print(printable(f"papers: {place}: {run.reason}"), file=sys.stderr)
    report([results], options.output / "report.html", None, Look(COLUMN_INCHES, paper=True))
    if options.write:
        write_page(results, options.form, PAGE)
    return 1 if results.left_out() else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except (Refusal, OSError) as error:
        sys.exit(f"papers: {error}")
    except KeyboardInterrupt:
        print("papers: interrupted; the same command resumes", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
