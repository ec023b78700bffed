"""Store what a chapter records, and compare a later run with it."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import TypeGuard

from .chapters import Chapter, Entry, Json, executed, recorded


def write_baseline(chapter: Chapter) -> None:
    """Store the default run's results, one to a line."""
    lines = [f"  {json.dumps(key)}: {json.dumps(entry)}" for key, entry in sorted(recorded(executed(chapter)).items())]
    chapter.baseline.parent.mkdir(parents=True, exist_ok=True)
    chapter.baseline.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_baseline(chapter: Chapter) -> dict[str, Entry]:
    return json.loads(chapter.baseline.read_bytes())


def differences(results: Mapping[str, Entry], baseline: Mapping[str, Entry]) -> list[str]:
    """Each way in which recorded results depart from a baseline, in words."""
    found = [f"{key}: in the baseline but not recorded" for key in baseline if key not in results]
    for key, entry in results.items():
        if key not in baseline:
            found.append(f"{key}: recorded but not in the baseline")
        elif _terms(entry) != _terms(baseline[key]):
            found.append(f"{key}: compared by {_terms(entry)}, but by {_terms(baseline[key])} in the baseline")
        else:
            found += _compare(key, entry, baseline[key])
    return found


def leaves(value: Json, where: str) -> Iterator[tuple[str, Json]]:
    """Each single value inside nested lists and dicts, with its place."""
    if isinstance(value, list | dict) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{where}[{key!r}]")
    else:
        yield where, value


def is_number(value: Json) -> TypeGuard[float]:
    return type(value) in (int, float)


def distance(new: Json, old: Json, entry: Entry) -> float | None:
    """How far apart two numbers are on the entry's scale. Other values have no distance."""
    if not (is_number(new) and is_number(old)):
        return None
    if entry.get("scale") == "log":
        return abs(math.log10(new / old)) if min(new, old) > 0 else math.inf
    return abs(new - old)


def _terms(entry: Entry) -> dict[str, object]:
    return {term: setting for term, setting in entry.items() if term != "value"}


def _compare(key: str, entry: Entry, stored: Entry) -> Iterator[str]:
    new = dict(leaves(entry["value"], key))
    old = dict(leaves(stored["value"], key))
    if new.keys() != old.keys():
        yield f"{key}: {entry['value']!r}, but {stored['value']!r} in the baseline"
    elif not entry.get("close_call"):
        unit = " powers of ten" if entry.get("scale") == "log" else ""
        for where in new:
            apart = distance(new[where], old[where], entry)
            if apart is None and (type(new[where]), new[where]) != (type(old[where]), old[where]):
                yield f"{where}: {new[where]!r}, but {old[where]!r} in the baseline"
            elif apart is not None and apart > entry["tolerance"]:
                yield f"{where}: {new[where]} is not within {entry['tolerance']}{unit} of {old[where]}"
