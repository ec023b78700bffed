"""Numbers as a reader should see them."""

import re


def signs(text: str) -> str:
    """Give the numbers in a text true minus signs, and take the sign off any that rounded to zero.

    >>> signs("from -0.00 to -0.05")
    'from 0.00 to −0.05'
    """
    unsigned = re.sub(r"(?<![^\s(])[-+−](?=0(?:\.0+)?(?![.,]?\d))", "", text)
    return re.sub(r"(?<![^\s(])-(?=\d)", "−", unsigned)


def number(value: float, form: str = ".2f") -> str:
    """Format a number for a title or a sentence: with a true minus sign, and with no sign on a zero.

    >>> number(-0.354), number(-0.001), number(0.2, "+.0%")
    ('−0.35', '0.00', '+20%')
    """
    return signs(format(value, form))
