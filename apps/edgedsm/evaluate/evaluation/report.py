"""`edgedsm report`: one page, and a folder with its figures, for the screen and for a paper."""

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from . import labels, latex, page
from .bars import bar_figures
from .canvas import Chart, fonts
from .chosen import Choice, chosen_figures
from .common import Refusal, counted, printable, replace_file
from .curves import against_size, scaling
from .distributions import distributions
from .look import Look
from .results import Results, Sample
from .tables import Table, leading_tables, tables
from .tidy import rows_as_csv

COLUMN_INCHES = 3.33
PAPER = "paper"
# The endings of the files that a report writes, by their folder.
FORMS = {".": ("svg", "pdf"), PAPER: ("pdf", "csv", "tex")}
# Lists the figures of the last report, so that none of them outlives its data.
INDEX = ".figures"


def charts(samples: Sequence[Sample], choice: Choice | None, look: Look) -> Iterator[Chart]:
    if choice:
        yield from chosen_figures(samples, choice, look)
    for draw in (scaling, against_size, bar_figures, distributions):
        yield from draw(samples, look)


class FigureFolder:
    def __init__(self, path: Path, forms: Sequence[str]) -> None:
        self.path = path
        self.stems: list[str] = []
        self._forms = forms
        path.mkdir(exist_ok=True)

    def new_stem(self, section: str, kind: str) -> str:
        base = re.sub("[^a-z0-9]+", "-", f"{section[:80]}-{kind}".lower()).strip("-")
        names = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
        self.stems.append(next(name for name in names if name not in self.stems))
        return self.stems[-1]

    def write(self, stem: str, **files: str | bytes) -> None:
        for form, data in files.items():
            replace_file(self.path / f"{stem}.{form}", data)

    def remove_stale(self) -> None:
        index = self.path / INDEX
        stale = set(index.read_text(errors="replace").split() if index.exists() else [])
        for path in self.path.iterdir():
            if path.stem in stale.difference(self.stems) and path.suffix[1:] in self._forms:
                path.unlink()
        replace_file(index, "".join(f"{stem}\n" for stem in self.stems))


def _for_page(folder: FigureFolder, section: str, chart: Chart) -> str:
    """Writes the chart's files, and gives its HTML."""
    stem, svg = folder.new_stem(section, chart.kind), chart.render("svg")
    folder.write(stem, svg=svg, pdf=chart.render("pdf"))
    return page.figure(chart.title, chart.caption, svg, f"{folder.path.name}/{stem}")


def _figure_for_paper(folder: FigureFolder, section: str, chart: Chart, look: Look) -> None:
    stem = folder.new_stem(section, chart.kind)
    caption = " ".join([f"{chart.title}.", chart.caption, *(f"{x}." for x in chart.provenance)])
    source = latex.figure(stem, caption, wide=look.width > 1.5 * COLUMN_INCHES)
    folder.write(stem, pdf=chart.render("pdf"), csv=rows_as_csv(chart.data), tex=source)


def _table_for_paper(folder: FigureFolder, section: str, table: Table) -> None:
    folder.write(folder.new_stem(section, f"table-{table.kind}"), tex=latex.table(table, section))


def check_output(output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise Refusal(f"-o {output}: expected the name of a file that ends in .html")
    if not output.parent.is_dir():
        raise Refusal(f"-o {output}: there is no folder {output.parent}")


def _check_input(everything: Sequence[Results], choice: Choice | None) -> None:
    samples = [sample for results in everything for sample in results.samples]
    if not any(sample.good for sample in samples):
        _, run = everything[0].left_out()[0]
        raise Refusal(f"there is no good run to show; {run.name}: {run.reason}")
    if choice:
        choice.check(samples)
        parts = (own for results in everything for own in results.experiments().values())
        if not any(next(chosen_figures(own, choice), None) for own in parts):
            raise Refusal(_why_empty(samples, choice))


def _why_empty(samples: Sequence[Sample], choice: Choice) -> str:
    if choice.baseline:
        name, value = choice.baseline
        values = ", ".join(dict.fromkeys(s.setting(name) for s in samples if s.experiment))
        known = f"; its values are {values}" if name in labels.varying(samples) else ""
        return f"--baseline {name}={value}: no good point has that, and the number to draw{known}"
    return f"--y {choice.y}: no experiment has a good point with that number"


def report(
    everything: Sequence[Results], output: Path, choice: Choice | None, paper_look: Look
) -> int:
    for results in everything:
        for caution in results.cautions():
            print(printable(f"edgedsm: {results.origin}: {caution}"), file=sys.stderr)
    _check_input(everything, choice)

    look = replace(paper_look, width=Look.width, paper=False)
    top = output.with_name(f"{output.stem}-figures")
    figures, paper = (FigureFolder(top / name, forms) for name, forms in FORMS.items())
    sections = []
    for results in everything:
        for name, samples in results.experiments().items():
            heading = f"{results.origin}: {name}" if len(everything) > 1 else name
            drawn = [_for_page(figures, heading, chart) for chart in charts(samples, choice, look)]
            leading, numbers = leading_tables(samples, look), tables(samples, look)
            body = [page.leading(leading), *drawn, page.numbers(numbers, samples)]
            sections.append((heading, "\n".join(body)))
            with fonts(paper_look):
                for chart in charts(samples, choice, paper_look):
                    _figure_for_paper(paper, heading, chart, paper_look)
            for table in leading + numbers:
                _table_for_paper(paper, heading, table)
    title = "; ".join(dict.fromkeys(results.title for results in everything))
    replace_file(output, page.document(title, list(map(page.summary, everything)), sections))
    figures.remove_stale()
    paper.remove_stale()
    for text in look.names.keys() - look.renamed:
        print(printable(f"edgedsm: --label '{text}': no figure or table has it"), file=sys.stderr)
    written = f"{output}, and {counted(len(figures.stems), 'figure')} in {figures.path}"
    print(printable(f"edgedsm: wrote {written}; for a paper, see {paper.path}"), file=sys.stderr)
    return 0
