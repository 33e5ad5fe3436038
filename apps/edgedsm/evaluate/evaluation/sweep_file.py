"""Reads a sweep's TOML file. Whether a setting's value is valid is for the command to say."""

import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import Json, Refusal, printable, read_text, setting_name, suggestion
from .placeholders import PATTERN, check_placeholders

MOST_FILE_BYTES = 1 << 20
MOST_REPEATS = 1000
MOST_NAME_LENGTH = 200
DEFAULTS: Json = {"arguments": "", "verify": True, "baseline": "native", "timeout": 600}
BASELINES = ("native", "one-node", "none")
TOP_KEYS = ("title", "repeats")
EXPERIMENT_KEYS = ("name", "skip")
SHARED_KEYS = ("programs", *DEFAULTS, "stdin", "verify-lines", "verify-files", "regions")
SPELLINGS = {"program": "programs", "experiments": "experiment"}
OWN_SETTINGS = ("stats", "quiet")
# Settings that name a file to write, and the ending of the one that each run gets.
OUTPUT_SETTINGS = {"pcap": "pcap", "trace": "trace"}


@dataclass(frozen=True)
class Experiment:
    name: str
    commands: list[list[str]]
    axes: dict[str, list[str]]  # a setting's values, where "" leaves it to its default
    verify: bool
    baseline: str
    timeout: float
    stdin: str
    verify_lines: list[str]
    verify_files: list[str]
    regions: list[str]


@dataclass(frozen=True)
class SweepFile:
    text: str
    title: str
    repeats: int
    experiments: list[Experiment]


def read_sweep_file(path: Path, quick: bool, settings: Sequence[str]) -> SweepFile:
    text = read_text(path, MOST_FILE_BYTES)
    try:
        return parse_sweep(text, path.stem, quick, settings)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path}: not TOML: {error}") from None
    except Refusal as error:
        raise Refusal(f"{path}: {error}") from None


def parse_sweep(text: str, stem: str, quick: bool, settings: Sequence[str]) -> SweepFile:
    shared = [*SHARED_KEYS, *settings]
    top = _table(tomllib.loads(text), [*shared, *TOP_KEYS, "experiment", "quick"], "the top level")
    top_quick = _table(top.pop("quick", {}), [*shared, *TOP_KEYS], "[quick]")
    tables = top.pop("experiment", [{}])
    if not isinstance(tables, list) or not tables:
        raise Refusal("write each experiment under [[experiment]], with two brackets")
    has_quick_form = bool(top_quick)
    if quick:
        top |= top_quick
    title = _name(top.pop("title", stem), "title")
    repeats = top.pop("repeats", 3)
    if type(repeats) is not int or not 1 <= repeats <= MOST_REPEATS:
        raise Refusal(f"repeats = {repeats!r}: expected 1 to {MOST_REPEATS}, without quotes")

    experiments: dict[str, Experiment] = {}
    for number, table in enumerate(tables, 1):
        place = f"experiment {number}"
        own = _table(table, [*shared, *EXPERIMENT_KEYS, "quick"], place)
        own_quick = _table(own.pop("quick", {}), [*shared, "skip"], f"the quick form of {place}")
        has_quick_form |= bool(own_quick)
        keys = DEFAULTS | top | own | (own_quick if quick else {})
        name = _name(keys.pop("name", place if len(tables) > 1 else "main"), "name")
        if name in experiments:
            raise Refusal(f"two experiments are named '{name}'")
        try:
            if not _switch(keys.pop("skip", False), "skip"):
                experiments[name] = _experiment(name, keys)
        except Refusal as error:
            raise Refusal(f"experiment '{name}': {error}" if len(tables) > 1 else error) from None
    if quick and not has_quick_form:
        raise Refusal("--quick needs a [quick] or [experiment.quick] table")
    if not experiments:
        raise Refusal("every experiment is skipped")
    return SweepFile(text, title, repeats, list(experiments.values()))


def _table(table: object, known: Sequence[str], place: str) -> Json:
    """The table with its keys in their usual spelling."""
    if not isinstance(table, dict):
        raise Refusal(f"{place} must be a table")
    clean: Json = {}
    for written, value in table.items():
        key = setting_name(written)
        key = SPELLINGS.get(key, key)
        if key in OWN_SETTINGS:
            raise Refusal(f"the sweep sets '{key}' itself, for each run")
        if key not in known and key in (*TOP_KEYS, *EXPERIMENT_KEYS):
            home = "above the first table" if key in TOP_KEYS else "under [[experiment]]"
            raise Refusal(f"'{written}' is in {place}, but belongs {home}")
        if key not in known:
            cure = suggestion(key, known) or "; `edgedsm settings` lists the settings"
            raise Refusal(f"unknown key '{written}' in {place}{cure}")
        if key in clean:
            raise Refusal(f"'{key}' is given twice in {place}")
        clean[key] = value
    return clean


def _experiment(name: str, keys: Json) -> Experiment:
    if "programs" not in keys:
        raise Refusal('name what to run, as in programs = ["fft --size test"]')
    programs = [_words(item, "programs") for item in _items(keys.pop("programs"), "programs")]
    if not all(programs):
        raise Refusal("programs: one of them is empty")
    arguments = [_words(item, "arguments") for item in _items(keys.pop("arguments"), "arguments")]
    verify = _switch(keys.pop("verify"), "verify")
    written = keys.pop("baseline")
    baseline = {"true": "native", "false": "none"}.get(str(written).lower(), str(written).lower())
    if baseline not in BASELINES:
        raise Refusal(f"baseline = {written!r}: expected one of {', '.join(BASELINES)}")
    timeout = keys.pop("timeout")
    if type(timeout) not in (int, float) or not 0 < timeout <= 1e9:
        raise Refusal(f"timeout = {timeout!r}: expected the seconds that a run may take, above 0")
    if len(programs) * len(arguments) > MOST_FILE_BYTES:
        raise Refusal("too many combinations of programs and arguments")
    if any(PATTERN.search(program[0]) for program in programs):
        raise Refusal("programs: a placeholder may be in an argument, but not in a program's name")
    stdin = _text(keys.pop("stdin", ""), "stdin")
    lines, files, regions = (_texts(keys, k) for k in ("verify-lines", "verify-files", "regions"))
    for key, texts in (("stdin", [stdin]), ("verify-files", files)):
        for text in texts:
            check_placeholders(text, key)
    _check_comparison(lines, files, verify, baseline)
    if regions and baseline == "native":
        raise Refusal('regions: a native run does not time them; set baseline = "one-node"')
    axes = {key: [_value(item, key) for item in _items(value, key)] for key, value in keys.items()}
    commands = [program + more for program in programs for more in arguments]
    return Experiment(name, commands, axes, verify, baseline, timeout, stdin, lines, files, regions)


def _texts(keys: Json, key: str) -> list[str]:
    """Takes a key whose list is one value, and so gives no variants."""
    value = keys.pop(key, [])
    return [
        text for x in (value if isinstance(value, list) else [value]) if (text := _text(x, key))
    ]


def _check_comparison(lines: list[str], files: list[str], verify: bool, baseline: str) -> None:
    key = "verify-lines" if lines else "verify-files"
    if (lines or files) and not verify:
        raise Refusal(f"{key} is a check, but verify = false asks for none; drop one of them")
    if (lines or files) and baseline == "none":
        raise Refusal(f'{key} compares with the baseline, so that cannot be "none"')
    for pattern in lines:
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise Refusal(f"verify-lines: '{pattern}' is no regular expression: {error}") from None


def _items(value: object, key: str) -> list[Any]:
    if value == []:
        raise Refusal(f"{key} = []: an empty list leaves nothing to run")
    return value if isinstance(value, list) else [value]


def _text(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise Refusal(f"{key}: expected text in quotes, not {value!r}")
    text = " ".join(value.split()) if key in ("title", "name") else value.replace("\t", " ").strip()
    if printable(text) != text:
        raise Refusal(f"{key}: {value!r} holds an unprintable character")
    return text


def _name(value: object, key: str) -> str:
    name = _text(value, key)
    if not 0 < len(name) <= MOST_NAME_LENGTH:
        raise Refusal(f"{key}: expected 1 to {MOST_NAME_LENGTH} characters")
    return name


def _words(value: object, key: str) -> list[str]:
    check_placeholders(_text(value, key), key)
    try:
        return shlex.split(_text(value, key))
    except ValueError as error:
        raise Refusal(f"{key}: {value!r}: {str(error).lower()}") from None


def _switch(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise Refusal(f"{key} = {value!r}: expected true or false")
    return value


def _value(value: object, key: str) -> str:
    if key in OUTPUT_SETTINGS:
        return "on" if _switch(value, key) else ""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | dict):
        raise Refusal(f'{key}: a value is a number, true, false or text such as "1G,1G"')
    return _text(value, key)
