"""What `edgedsm sweep`, `report` and `compare` start: evaluate.py EDGEDSM SUBCOMMAND ARGS..."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"edgedsm: {sys.executable} is older than Python 3.11; set EDGEDSM_PYTHON")

from evaluation.cli import main

sys.exit(main(sys.argv[1:]))
