"""What `edgedsm sweep`, `report` and `compare` start: evaluate.py EDGEDSM SUBCOMMAND ARGS..."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"edgedsm: {sys.executable} is older than Python 3.11; set EDGEDSM_PYTHON")

LIBRARIES = ("fastjsonschema", "matplotlib", "pylatexenc", "scipy", "tqdm", "webencodings")

try:
    from evaluation.cli import main

    sys.exit(main(sys.argv[1:]))
except ModuleNotFoundError as error:
    library = str(error.name).partition(".")[0]
    if library not in LIBRARIES:
        raise
    cure = f"install python3-{library}, or set EDGEDSM_PYTHON to a Python that has it"
    sys.exit(f"edgedsm: {sys.executable} lacks {library}; {cure}")
