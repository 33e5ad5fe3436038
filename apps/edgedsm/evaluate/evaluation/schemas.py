"""What the stored files must look like, as far as they are read. Other keys are free."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import fastjsonschema

from .common import Json, Refusal
from .metrics import ACCOUNTS, FIRST_ACCOUNTS, PATH_KINDS, PATH_PARTS

NUMBER = {"type": "number", "minimum": -1e30, "maximum": 1e30}
POSITIVE = {"type": "number", "minimum": 1e-12, "maximum": 1e30}
COUNT = {"type": "integer", "minimum": 0, "maximum": 1e30}
SOME = {"type": "integer", "minimum": 1, "maximum": 1 << 24}
TEXT = {"type": "string"}
SWITCH = {"type": "boolean"}


def _record(required: Json, **optional: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required | optional}


def _list(item: Json, least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": least}


def _map(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


def _or_null(schema: Json) -> Json:
    return schema | {"type": [schema["type"], "null"]}


_CONFIG = _record(
    {
        "program": TEXT,
        "arguments": _list(TEXT),
        "nodes": SOME,
        "threads": SOME,
        "native": SWITCH,
        "hosts": _list(TEXT, 1),
        "cpus": SOME,
        "kernel": TEXT,
        "version": TEXT,
    },
    links=_or_null(TEXT),
    protocol_settings={"type": ["object", "null"]},
)
_HISTOGRAM = _record({"upper_us": _list(POSITIVE, 1), "counts": _list(COUNT, 1)})
_TIMED = _record(
    {},
    network=_map(NUMBER),
    dsm=_map(NUMBER),
    traffic=_map(NUMBER),
    links=_list(_record(dict.fromkeys(("tx_bytes", "kernel_drops", "tx_drops"), NUMBER))),
    bytes_to=_list(NUMBER | {"minimum": 0}),
    latency=_map(_HISTOGRAM),
    protocol_cpu_seconds=NUMBER,
)
_NODE = _record(
    {},
    workers=SOME | {"minimum": 0},
    time=_record(
        dict.fromkeys(FIRST_ACCOUNTS, NUMBER),
        **{name: NUMBER for name in ACCOUNTS if name not in FIRST_ACCOUNTS},
    ),
    links=_list(_record({}, kernel=_record({"queue_drops": NUMBER, "switch_drops": NUMBER}))),
    roi=_TIMED,
)
_PATH = _record(
    dict.fromkeys(("seconds", *PATH_PARTS), NUMBER),
    **{f"by_{kind}": _list(_record({"name": TEXT, "seconds": NUMBER})) for kind in PATH_KINDS},
)
_POINT = _record(
    {
        "name": TEXT | {"pattern": r"^[\w-]+$", "maxLength": 100},
        "experiment": TEXT,
        "command": _list(TEXT, 1),
        "settings": _map(TEXT),
        "added": _list(TEXT),
        "verify": SWITCH,
        "timeout": POSITIVE,
        "baseline": _or_null(TEXT),
    }
)
SCHEMAS = {
    "any run": _record(
        {"config": _CONFIG, "failed": SWITCH, "verified": _or_null(SWITCH)},
        failure=_or_null(TEXT),
        roi_seconds=_or_null(NUMBER),
        clock={"enum": ["real", "virtual"]},
    ),
    "good run": _record({"nodes": _list(_NODE, 1)}, critical_path=_or_null(_PATH)),
    "virtual run": _record({"virtual_time": _record({"cores": SOME, "cpu_speed": POSITIVE})}),
    "sweep": _record(
        {"title": TEXT, "repeats": SOME, "points": _list(_POINT, 1), "origin": {"type": "object"}}
    ),
}


@cache
def _validator(kind: str) -> Callable[[Json], object]:
    validate: Callable[[Json], object] = fastjsonschema.compile(SCHEMAS[kind])
    return validate


def require(kind: str, content: Json, path: Path) -> None:
    try:
        _validator(kind)(content)
    except fastjsonschema.JsonSchemaException as error:
        cause = str(error).removeprefix("data").removeprefix(".")
        raise Refusal(f"{path}: damaged: {'it' * cause.startswith(' ')}{cause}") from None
