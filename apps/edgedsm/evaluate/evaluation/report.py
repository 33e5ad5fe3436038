"""`edgedsm report`: one page, and a folder with each of its figures as SVG and PDF."""

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import page
from .bars import bar_figures
from .canvas import Chart
from .common import Refusal, counted, printable, replace_file
from .curves import against_size, scaling
from .distributions import distributions
from .results import Sample, read_inputs

FORMS = ("svg", "pdf")
# Lists the figures of the last report, so that none of them outlives its data.
INDEX = ".figures"


def charts(samples: Sequence[Sample]) -> Iterator[Chart]:
    for draw in (scaling, against_size, bar_figures, distributions):
        yield from draw(samples)


class FigureFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stems: list[str] = []
        path.mkdir(exist_ok=True)

    def add(self, section: str, chart: Chart) -> str:
        """Writes the chart's files, and gives its HTML."""
        base = f"{re.sub('[^a-z0-9]+', '-', section.lower())[:80]}-{chart.kind}".strip("-")
        names = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        stem = next(name for name in names if name not in self.stems)
        self.stems.append(stem)
        files = {form: chart.render(form) for form in FORMS}
        for form, data in files.items():
            replace_file(self.path / f"{stem}.{form}", data)
        return page.figure(chart.title, chart.caption, files["svg"], f"{self.path.name}/{stem}")

    def remove_stale(self) -> None:
        index = self.path / INDEX
        stale = set(index.read_text().split() if index.exists() else []) - set(self.stems)
        for path in self.path.iterdir():
            if path.stem in stale and path.suffix[1:] in FORMS:
                path.unlink()
        replace_file(index, "".join(f"{stem}\n" for stem in self.stems))


def report(inputs: Sequence[Path], output: Path) -> int:
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise Refusal(f"-o {output}: expected the name of a file that ends in .html")
    if not output.parent.is_dir():
        raise Refusal(f"-o {output}: there is no folder {output.parent}")
    everything = read_inputs(inputs)
    for results in everything:
        for caution in results.cautions():
            print(printable(f"edgedsm: {results.origin}: {caution}"), file=sys.stderr)
    if not any(sample.good for results in everything for sample in results.samples):
        _, run = everything[0].left_out()[0]
        raise Refusal(f"there is no good run to show; {run.name}: {run.reason}")

    figures = FigureFolder(output.with_name(f"{output.stem}-figures"))
    sections = []
    for results in everything:
        for name, samples in results.experiments().items():
            heading = f"{results.origin}: {name}" if len(everything) > 1 else name
            drawn = [figures.add(heading, chart) for chart in charts(samples)]
            sections.append((heading, "\n".join([*drawn, page.numbers(samples)])))
    title = "; ".join(dict.fromkeys(results.title for results in everything))
    replace_file(output, page.document(title, list(map(page.summary, everything)), sections))
    figures.remove_stale()
    written = f"{output}, and {counted(len(figures.stems), 'figure')} in {figures.path}"
    print(printable(f"edgedsm: wrote {written}"), file=sys.stderr)
    return 0
