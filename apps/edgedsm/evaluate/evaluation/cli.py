"""The command lines of `edgedsm sweep`, `report` and `compare`."""

import argparse
import io
import signal
import sys
from pathlib import Path

from .command import Edgedsm
from .common import Refusal, printable

USAGE_ERROR = 2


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
        "report", description="Writes one HTML page, and its figures as SVG and PDF beside it."
    )
    report.add_argument("inputs", type=Path, nargs="+", metavar="DIR_OR_JSON", help=inputs)
    report.add_argument("-o", "--output", type=Path, metavar="FILE.html", required=True)

    compare = commands.add_parser(
        "compare", description="Gives B's ratios to A, and the counters that moved most."
    )
    compare.add_argument("a", type=Path, metavar="A", help=inputs)
    compare.add_argument("b", type=Path, metavar="B", help="the same")
    compare.add_argument("--json", action="store_true", help="print the comparison as JSON")
    return parser


def _dispatch(edgedsm: Edgedsm, options: argparse.Namespace) -> int:
    # Imported here, so that each subcommand needs only its own libraries.
    if options.command == "sweep":
        from .runner import sweep

        return sweep(edgedsm, options.file, options.output, options.quick, options.retry_failed)
    if options.command == "report":
        from .report import report

        return report(options.inputs, options.output)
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
