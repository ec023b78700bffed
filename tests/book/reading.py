"""Built pages as HTML."""

import re

from bs4 import BeautifulSoup


def soup(path):
    """A page, without the inside of its still figures, which is most of its bytes."""
    text = re.sub(r"(?s)(<svg style=[^>]*>).*?</svg>", r"\1</svg>", path.read_text(encoding="utf-8"))
    return BeautifulSoup(text, "html.parser")
