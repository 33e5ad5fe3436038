"""Runs the native builds of Barnes, FMM and Water in the current directory."""

import re
import subprocess
from dataclasses import dataclass

from jobs import BUILD, PATIENCE_S


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    def figure(self, label: str) -> float:
        """The number that follows `label` and a colon or an equals sign."""
        found = re.search(re.escape(label) + r"\s*[:=]\s*(\S+)", self.stdout)
        assert found, f"no {label!r} in:\n{self.stdout}{self.stderr}"
        return float(found[1])

    def assert_verified(self) -> None:
        assert self.status == 0, self.stdout + self.stderr
        assert self.stdout.endswith("\nVERIFIED\n")

    def assert_refused(self, message: str) -> None:
        assert self.status == 2, self.stdout + self.stderr
        assert message in self.stderr


def native(program: str, *arguments: object, stdin: str | bytes = "") -> Outcome:
    done = subprocess.run(
        [BUILD / "libexec/edgedsm/native" / program, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=PATIENCE_S,
        check=False,
    )
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())


def respellings(text: str) -> list[bytes]:
    """The same file as other editors would save it."""
    return [
        text.replace("\n", "\r\n").encode(),
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        text.replace("\n", " \t\n").upper().encode(),
        text.removesuffix("\n").encode(),
        (text + "\n\n").encode(),
    ]


def assert_every_stale_page_is_caught(program: str, stdin: str) -> None:
    first = native(program, "--corrupt", 0, stdin=stdin)
    pages = int(re.findall(r"Made page 0 of (\d+) stale", first.stdout)[0])
    assert pages > 3
    for page in range(pages):
        outcome = native(program, "--corrupt", page, stdin=stdin)
        assert outcome.status == 1, f"page {page}:\n{outcome.stdout}"
        assert outcome.stdout.endswith("VERIFICATION FAILED\n")
