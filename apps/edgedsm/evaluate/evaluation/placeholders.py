"""Words such as {workers} in a sweep's commands and file names, which each point fills in."""

import re
from collections.abc import Mapping

from .common import Refusal, suggestion

NAMES = ("workers", "nodes", "threads")
# A shell's ${NAME} is no placeholder, and doubled braces stand for single ones.
PATTERN = re.compile(r"\{(\{[A-Za-z_][\w-]*\})\}|(?<!\$)\{([A-Za-z_][\w-]*)\}")


def check_placeholders(text: str, key: str) -> None:
    for found in PATTERN.finditer(text):
        if found[2] and found[2].lower() not in NAMES:
            known = ", ".join(f"{{{name}}}" for name in NAMES)
            raise Refusal(
                f"{key}: unknown placeholder {found[0]}. The placeholders are {known}, and "
                f"{{{found[0]}}} passes the text on as it is{suggestion(found[2].lower(), NAMES)}"
            )


def workers_of(settings: Mapping[str, str]) -> int:
    return int(settings["nodes"]) * int(settings["threads"])


def filled(text: str, settings: Mapping[str, str]) -> str:
    """`settings` are all those of the run, with their defaults."""

    def value(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        name = found[2].lower()
        return str(workers_of(settings)) if name == "workers" else settings[name]

    return PATTERN.sub(value, text)
