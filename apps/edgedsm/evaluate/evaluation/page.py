"""The report's HTML. Every piece of text passes through `_text`."""

import base64
import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from . import labels
from .common import counted, printable
from .plan import describe
from .results import Results, Sample, settings_of
from .tables import Table

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _text(text: object) -> str:
    return html.escape(printable(str(text)))


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]], style: str = "") -> str:
    head = "".join(f"<th>{_text(heading)}</th>" for heading in headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{_text(c)}</td>' for c in row)}</tr>" for row in rows)
    return f'<div class="scroll"><table class="{style}"><tr>{head}</tr>\n{body}</table></div>'


def document(title: str, summaries: Sequence[str], sections: Sequence[tuple[str, str]]) -> str:
    links = [f'<a href="#s{at}">{_text(name)}</a>' for at, (name, _) in enumerate(sections)]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_text(title)}</title>",
            f"<style>{Path(__file__).with_name('page.css').read_text()}</style></head><body>",
            f"<h1>{_text(title)}</h1>",
            *summaries,
            f"<nav>{' '.join(links)}</nav>" if len(links) > 1 else "",
            *(
                f'<section id="s{at}"><h2>{_text(name)}</h2>\n{body}</section>'
                for at, (name, body) in enumerate(sections)
            ),
            "</body></html>\n",
        ]
    )


def summary(results: Results) -> str:
    runs = [run for sample in results.samples for run in sample.runs]
    verified = sum(run.status == "verified" for run in runs)
    where = "".join(f" {sentence}." for sentence in labels.provenance(results.samples))
    lead = f"{results.origin}: {counted(len(runs), 'run')}, {verified} verified.{where}"
    warnings = [f"<p>{_text(warning)}</p>" for warning in results.cautions()]
    left_out = [
        (run.name, sample.command_text, _settings_text(sample, results), run.status, run.reason)
        for sample, run in results.left_out()
        if run.status != "missing"
    ]
    if left_out:
        warnings.append(_table(["run", "command", "settings", "status", "cause"], left_out))
    box = f'<div class="warning">{"".join(warnings)}</div>' if warnings else ""
    return f"<p>{_text(lead)}</p>{box}"


def _settings_text(sample: Sample, results: Results) -> str:
    names = [name for name in labels.varying(results.samples) if name in sample.settings]
    return labels.settings_label(sample, names)


def figure(title: str, caption: str, svg: bytes, stem: str) -> str:
    """The SVG is an image, not inline, so its names cannot clash and it can run nothing."""
    links = " ".join(f'<a href="{quote(stem)}.{x}">{x.upper()}</a>' for x in ("svg", "pdf"))
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return (
        f"<figure><figcaption><b>{_text(title)}.</b> <span>{_text(caption)} {links}</span>"
        f'</figcaption><img alt="{_text(title)}" src="{source}"></figure>'
    )


def numbers(tables: Sequence[Table], samples: Sequence[Sample]) -> str:
    """The values behind an experiment's figures, and the settings that its runs share."""
    configs = [settings_of(run.config).items() for sample in samples for run in sample.good]
    shared = {k: v for k, v in configs[0] if all((k, v) in c for c in configs)} if configs else {}
    commands = "; ".join(dict.fromkeys(sample.command_text for sample in samples))
    return "".join(map(_details, tables)) + (
        f'<details><summary>Commands and shared settings</summary><p class="note">{_text(commands)}'
        f'</p><p class="note">{_text(describe(shared))}</p></details>'
    )


def leading(tables: Sequence[Table]) -> str:
    return "".join(_details(table, always_open=True) for table in tables)


def _details(table: Table, always_open: bool = False) -> str:
    style = "numbers" if table.text_columns == 1 else table.kind
    opened = " open" if always_open or len(table.rows) <= 24 else ""
    body = _table(table.headings, table.rows, style) + f'<p class="note">{_text(table.note)}</p>'
    return f"<details{opened}><summary>{_text(table.title)}</summary>{body}</details>"
