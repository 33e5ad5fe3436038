"""Asks the `edgedsm` command which settings exist, and whether a run's are valid."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .common import Refusal


@dataclass(frozen=True)
class Checked:
    settings: dict[str, str]  # all of them, as the command spells their values
    program: Path


def command_line(settings: Mapping[str, str], command: Sequence[str]) -> list[str]:
    return [*(f"--{name}={value}" for name, value in settings.items()), "--", *command]


class Edgedsm:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.prefix = path.parent.parent

    @cached_property
    def setting_names(self) -> list[str]:
        return [line.partition("=")[0] for line in self._ask([]).splitlines()]

    def check(self, settings: Mapping[str, str], command: Sequence[str]) -> Checked:
        lines, _, program = self._ask(command_line(settings, command)).partition("\n\n")
        values = dict(line.split("=", 1) for line in lines.split("\n"))
        return Checked(values, Path(program.removesuffix("\n")))

    def bundles(self, program: Path) -> bool:
        return program.is_relative_to(self.prefix / "libexec" / "edgedsm")

    def libraries(self) -> list[Path]:
        names = ("libedgedsm*.so", "libmultiedge*.so")
        return sorted(path for name in names for path in self.prefix.glob(f"lib*/{name}"))

    def refuse_settings_in_environment(self) -> None:
        for name in self.setting_names:
            variable = "EDGEDSM_" + name.upper().replace("-", "_")
            if variable in os.environ:
                raise Refusal(
                    f"{variable} is set, but a sweep takes its settings from its file alone; "
                    f"unset it, or move it there as '{name}'"
                )

    def _ask(self, arguments: list[str]) -> str:
        answer = subprocess.run(
            [self.path, "settings", *arguments], capture_output=True, text=True, errors="replace"
        )
        if answer.returncode != 0:
            raise Refusal(answer.stderr.strip().removeprefix("edgedsm: "))
        return answer.stdout
