"""Running the host's programs, and the two ways in which a check does not pass."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
# Downloads, Debian trees and logs, which later runs use again.
STORE = SOURCE / "build-machines"

Word = str | Path | int


class Failure(Exception):
    """A check was made, and did not pass."""


class Skip(Exception):
    """This host cannot make the check. The message says why."""


def call(*words: Word, variables: Mapping[str, str] = {}, folder: Path = SOURCE) -> str:
    """Returns what the command wrote to both streams."""
    command = [str(word) for word in words]
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | dict(variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        raise Failure(f"status {done.returncode} from {shlex.join(command)}\n{done.stdout}")
    return done.stdout


def expect(text: str, output: str) -> None:
    if text not in output:
        raise Failure(f"the output lacks '{text}'\n{output}")


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise Skip(f"{program} is not installed")
