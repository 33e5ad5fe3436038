"""Tables and figures as LaTeX. Every piece of text passes through `_text`."""

import re
from collections.abc import Sequence

from pylatexenc.latexencode import unicode_to_latex

from .common import printable
from .tables import Table

# LaTeX's default font has other signs in these places.
SIGNS = {"|": r"\textbar{}", '"': "''", "`": r"\textasciigrave{}"}


def _text(text: str) -> str:
    escaped: str = unicode_to_latex(
        printable(text), unknown_char_policy="unihex", unknown_char_warning=False
    )
    # A backslash before a sign makes it an accent, and two hyphens would make a dash.
    escaped = re.sub(r'(?<!\\)[|"`]', lambda sign: SIGNS[sign[0]], escaped)
    return re.sub("-(?=-)", "-{}", escaped)


def _row(cells: Sequence[str]) -> str:
    # Without the braces, a row that starts with [ or * would be read as an option of the last.
    return "{}" + " & ".join(map(_text, cells)) + r" \\"


def table(content: Table, section: str) -> str:
    """It needs the package booktabs."""
    columns = ("l" * content.text_columns).ljust(len(content.headings), "r")
    caption = f"{content.title} ({section}). {content.note}".strip()
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\caption{{{_text(caption)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        _row(content.headings),
        r"\midrule",
        *map(_row, content.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def figure(stem: str, caption: str, wide: bool) -> str:
    """It needs the package graphicx. `stem` has only letters, digits and hyphens."""
    kind = "figure*" if wide else "figure"
    lines = [
        rf"\begin{{{kind}}}",
        r"\centering",
        rf"\includegraphics{{{stem}}}",
        rf"\caption{{{_text(caption)}}}",
        rf"\label{{fig:{stem}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"
