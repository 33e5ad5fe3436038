"""Tells a published protocol from one that only has its name."""

from collections.abc import Mapping

# Settings that the published protocols do not have, with what the default protocol makes of them.
ADDITIONS = {
    "migrate": "on",
    "read-ahead": "256",
    "history": "on",
    "lock-ahead": "128",
    "keep-open": "2",
    "carry": "8",
}
LEVERS = (
    "update",
    "background-fetch",
    "loans",
    "cheap-pages",
    "lock-tenure",
    "fewer-releases",
    "home-atomics",
    "short-stamps",
)
OFF = ("off", "0")


def _is_named_as_published(settings: Mapping[str, str]) -> bool:
    protocol, stages = settings.get("protocol"), settings.get("stages", "auto")
    return protocol == "hlrc" or (protocol == "genima" and stages != "auto")


def additions_to_published(settings: Mapping[str, str]) -> list[str]:
    """What a run of `hlrc`, or of named stages, had beyond the protocol of the paper."""
    if not _is_named_as_published(settings) or settings.get("native") == "on":
        return []
    added = [name for name in ADDITIONS if settings.get(name, "off") not in OFF]
    added += [name for name in LEVERS if settings.get(name) == "on"]
    return added + ["policy"] * bool(settings.get("policy"))


def without_implied(settings: Mapping[str, str]) -> dict[str, str]:
    """The settings, less the additions that merely have their protocol's default."""
    published = _is_named_as_published(settings)
    return {
        name: value
        for name, value in settings.items()
        if name not in ADDITIONS or value not in (OFF if published else (ADDITIONS[name],))
    }
