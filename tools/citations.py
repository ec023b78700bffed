"""Citations and a list of references as plain Markdown, for the notebooks that readers download."""

import codecs
import re
from functools import cached_property
from pathlib import Path

import latexcodec  # noqa: F401  (it registers the codec "ulatex")
from pybtex.database import BibliographyData, Entry, Person, parse_file

from .chapters import BookError


class Bibliography:
    """A BibTeX file, and those of its entries that have been cited."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cited: dict[str, Entry] = {}

    @cached_property
    def _data(self) -> BibliographyData:
        return parse_file(self.path)

    def cite(self, keys: str, *, textual: bool) -> str:
        """The content of a citation role as "Dinh et al. (2017)", or else as "(Dinh et al., 2017)"."""
        works = []
        for before, key, after in re.findall(r"(?:\{([^}]*)\})?([^\s,{}]+)(?:\{([^}]*)\})?", keys):
            if key not in self._data.entries:
                raise BookError(f"{self.path.name} has no entry {key!r}")
            entry = self._data.entries[key]
            self.cited[key] = entry
            names = [_surname(person) for person in entry.persons["author"]]
            who = f"{before} {names[0]} et al." if len(names) > 2 else f"{before} {' and '.join(names)}"
            when = ", ".join(filter(None, [entry.fields["year"], after]))
            works.append(f"{who.strip()} ({when})" if textual else f"{who.strip()}, {when}")
        return ", ".join(works) if textual else f"({'; '.join(works)})"

    def references(self) -> str:
        """A list of the cited works, by author."""
        return "\n".join(sorted((f"- {_reference(entry)}" for entry in self.cited.values()), key=str.casefold))


def _text(latex: str) -> str:
    return re.sub("[{}]", "", codecs.decode(latex, "ulatex"))  # type: ignore[call-overload]


def _surname(person: Person) -> str:
    return _text(" ".join(person.prelast_names + person.last_names))


def _reference(entry: Entry) -> str:
    fields = entry.fields
    authors = []
    for person in entry.persons["author"]:
        initials = " ".join(f"{_text(name)[0]}." for name in person.first_names + person.middle_names)
        authors.append(", ".join(filter(None, [_surname(person), initials])))
    title = _text(fields["title"])
    parts = [f"{', '.join(authors)} ({fields['year']}).", title if title.endswith("?") else f"{title}."]
    parts += [f"*{_text(fields[venue])}*." for venue in ("journal", "booktitle", "publisher") if venue in fields][:1]
    homes = {"doi": "https://doi.org/", "eprint": "https://arxiv.org/abs/", "url": ""}
    parts += [f"<{home}{fields[key]}>" for key, home in homes.items() if key in fields][:1]
    return " ".join(parts)
