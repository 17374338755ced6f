"""Numbers in text that anyone may have written."""


def whole_number(text: str, most_digits: int = 9) -> int | None:
    """`int` alone would take signs, underscores and other scripts' digits, and raise past 4,300 digits."""
    text = text.strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= most_digits else None
