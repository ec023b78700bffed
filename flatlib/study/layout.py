"""The types of what a folder stores as JSON."""

from typing import Any, TypedDict

Row = dict[str, Any]  # one network's cells, whose columns depend on the protocol
Settings = dict[str, Any]  # a protocol's fields, as typed or as stored


def add_reason(row: Row, column: str, words: str) -> None:
    """Say in a row why one of its cells is blank, or means less than it seems to."""
    reason = f"{column}: {' '.join(words.split())}"
    row["reason"] = f"{row['reason']}; {reason}" if "reason" in row else reason


class Made(TypedDict, total=False):
    """The versions that made a batch, and the canary's row under them. It is empty in format 1."""

    made_by: dict[str, str]
    definitions: Row


class Seal(TypedDict):
    """``seal.json``: the selected seed, each file's hash, and a digest of both."""

    selected: int | None
    files: dict[str, str]
    digest: str


class EarlierSeal(TypedDict):
    """The digest of a seal that a later one replaced, and the number of networks under it."""

    seal: str
    networks: int | None
