"""The command lines of `edgedsm sweep`, `report` and `compare`."""

import argparse
import io
import re
import signal
import sys
from pathlib import Path

from .command import Edgedsm
from .common import Refusal, printable, setting_name

USAGE_ERROR = 2
UNITS_AN_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}


def _inches(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) *(in|cm|mm|pt)", text.strip().lower())
    if not found or not 2 <= (inches := float(found[1]) / UNITS_AN_INCH[found[2]]) <= 12:
        raise argparse.ArgumentTypeError(f"{text!r}: expected 2in to 12in, in in, cm, mm or pt")
    return inches


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise argparse.ArgumentTypeError(f"{text!r}: expected SETTING=VALUE, as in protocol=hlrc")
    return setting_name(name), value.strip()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("edgedsm")
    commands = parser.add_subparsers(dest="command", required=True)

    sweep = commands.add_parser(
        "sweep",
        description="Runs every combination in a TOML file. The same command resumes a sweep.",
    )
    sweep.add_argument("file", type=Path, metavar="FILE", help="or the name of a shipped sweep")
    goal = sweep.add_mutually_exclusive_group(required=True)
    goal.add_argument("-o", "--output", type=Path, metavar="DIR", help="folder for the results")
    goal.add_argument("--list", action="store_true", help="check the file and list its points")
    sweep.add_argument("--quick", action="store_true", help="apply the file's quick tables")
    sweep.add_argument("--retry-failed", action="store_true", help="run failed runs again")

    inputs = "a sweep's folder, a statistics file, or a folder of statistics files"
    report = commands.add_parser(
        "report", description="Writes one HTML page, and beside it its figures and tables as files."
    )
    report.add_argument("inputs", type=Path, nargs="+", metavar="DIR_OR_JSON", help=inputs)
    report.add_argument("-o", "--output", type=Path, metavar="FILE.html", required=True)
    own = report.add_argument_group(
        "a figure of your own", "A dimension is a setting, program, workers, or netbench's bytes."
    )
    own.add_argument("--x", type=setting_name, metavar="DIMENSION", help="along the x axis")
    own.add_argument("--y", metavar="NUMBER", help="speedup, or a number's column in results.csv")
    own.add_argument("--series", metavar="DIMENSION,...", help="what tells the curves apart")
    own.add_argument(
        "--baseline",
        type=_assignment,
        metavar="DIMENSION=VALUE",
        help="draw each point relative to the one that differs from it only in this",
    )
    report.add_argument(
        "--label",
        nargs=2,
        action="append",
        default=[],
        metavar=("OURS", "YOURS"),
        help="replace a word or phrase in every figure and table",
    )
    report.add_argument("--width", type=_inches, help="of the figures for a paper [3.33in]")

    compare = commands.add_parser(
        "compare",
        description="Gives B's ratios to A, and the counters that moved most. "
        "With --by, gives the ratios between one setting's values within A.",
    )
    compare.add_argument("a", type=Path, metavar="A", help=inputs)
    other = compare.add_mutually_exclusive_group(required=True)
    other.add_argument("b", type=Path, nargs="?", metavar="B", help="the same")
    other.add_argument("--by", type=setting_name, metavar="SETTING", help="one that varies in A")
    compare.add_argument("--base", metavar="VALUE", help="what --by divides by [its first value]")
    compare.add_argument("--json", action="store_true", help="print the comparison as JSON")
    return parser


def _report(options: argparse.Namespace) -> int:
    from .chosen import Choice
    from .look import Look
    from .report import COLUMN_INCHES, check_output, report
    from .results import read_inputs

    check_output(options.output)
    if not all(ours.strip() for ours, _ in options.label):
        raise Refusal("--label: the text to replace is empty")
    series = options.series and [setting_name(name) for name in options.series.split(",")]
    y = options.y and options.y.strip().lower().replace("-", "_")
    asked = (options.x, y, series, options.baseline)
    look = Look(options.width or COLUMN_INCHES, paper=True, names=dict(options.label))
    choice = Choice(*asked) if any(asked) else None
    return report(read_inputs(options.inputs), options.output, choice, look)


def _dispatch(edgedsm: Edgedsm, options: argparse.Namespace) -> int:
    # Imported here, so that each subcommand needs only its own libraries.
    if options.command == "sweep":
        from .runner import sweep

        return sweep(edgedsm, options.file, options.output, options.quick, options.retry_failed)
    if options.command == "report":
        return _report(options)
    if options.b is None:
        from .by_setting import compare_by

        return compare_by(options.a, options.by, options.base, options.json)
    if options.base is not None:
        raise Refusal("--base goes with --by")
    from .compare import compare

    return compare(options.a, options.b, options.json)


def _complain(message: str, status: int) -> int:
    print(f"edgedsm: {printable(message)}", file=sys.stderr)
    return status


def main(arguments: list[str]) -> int:
    """The first argument is the path of the `edgedsm` command."""
    options = _parser().parse_args(arguments[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(Edgedsm(Path(arguments[0])), options)
    except Refusal as error:
        return _complain(str(error), USAGE_ERROR)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _complain(message, USAGE_ERROR)
    except KeyboardInterrupt:
        cure = "; the same command resumes the sweep" if options.command == "sweep" else ""
        return _complain(f"interrupted{cure}", 128 + signal.SIGINT)
