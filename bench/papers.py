"""Runs the papers' sweeps, and prints our results beside theirs as the tables of docs/papers.md."""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

from evaluation import labels
from evaluation.common import Refusal, counted, replace_file
from evaluation.curves import against_size
from evaluation.results import Results, read_sweep
from paper_claims import CLAIMS

PAGE = Path(__file__).parents[1] / "docs" / "papers.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev papers", description=__doc__)
    parser.add_argument("papers", nargs="*", metavar="PAPER", help=f"default: {' '.join(CLAIMS)}")
    parser.add_argument("--full", action="store_true", help="the full sweeps, not the quick ones")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/papers.md")
    parser.add_argument("--figure", type=Path, metavar="FILE.svg", help="draw the README's figure")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="resumes what is there")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    options = parser.parse_args()
    options.papers = options.papers or list(CLAIMS)
    for name in options.papers:
        if name not in CLAIMS:
            parser.error(f"there is no paper '{name}'; they are {' '.join(CLAIMS)}")
    if options.figure and (options.figure.suffix != ".svg" or "spatial" not in options.papers):
        parser.error("--figure takes a file that ends in .svg, and needs the paper 'spatial'")
    options.output = options.output or options.build / "papers" / time.strftime("%Y%m%d-%H%M%S")
    return options


def table(name: str, results: Results, form: str) -> str:
    cells = [(c.quantity, c.paper, c.ours(results), c.comparable) for c in CLAIMS[name]]
    rows = [("quantity", "paper", "ours", "comparable?"), ("---",) * 4, *cells]
    runs = counted(len(results.samples[0].runs), "run")
    legend = labels.legend("".join(row[2] for row in cells))
    notes = [
        f"Ours: the {form} form, {runs} a point, on {'; '.join(labels.machines(results.samples))}.",
        legend and f"({legend})",
        *results.cautions(),
    ]
    lines = [*(f"| {' | '.join(row)} |" for row in rows), "", *filter(None, notes)]
    return "\n".join(lines).replace("*", r"\*")


def with_table(page: str, name: str, text: str) -> str:
    block = re.compile(rf"(<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page, found = block.subn(lambda match: f"{match[1]}{text}\n", page)
    if found != 1:
        raise Refusal(f"{PAGE} must have <!-- {name} --> once, and then <!-- end -->")
    return page


def main() -> int:
    options = parse_arguments()
    worst = 0
    for name in options.papers:
        folder = options.output / name
        sweep = [options.build / "bin" / "edgedsm", "sweep", name, "-o", folder]
        status = subprocess.run(sweep if options.full else [*sweep, "--quick"]).returncode
        if status not in (0, 1):
            return status
        worst = max(worst, status)
        results = read_sweep(folder)
        text = table(name, results, "full" if options.full else "quick")
        print(f"\n{results.title}\n\n{text}\n", flush=True)
        if options.write:
            replace_file(PAGE, with_table(PAGE.read_text(), name, text))
        if options.figure and name == "spatial":
            # Ping-pong is left out: the shaper's burst lets it beat the links' rates.
            streams = [s for s in results.experiments()["base"] if "ping-pong" not in s.command]
            throughput = next(against_size(streams))
            options.figure.parent.mkdir(parents=True, exist_ok=True)
            replace_file(options.figure, throughput.render("svg"))
    return worst


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Refusal, OSError) as error:
        sys.exit(f"papers: {error}")
