"""Counts, lists and numbers as they stand in a sentence."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile


def count(amount: int, noun: str, plural: str = "") -> str:
    """'1 record', '1,200 records'."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """'A, B and C'; past `most` items, 'A, B and 7 more'."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def number(value: float, digits: int = 6) -> str:
    return f"{value:.{digits}g}"


def quantity(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".rstrip()


def quoted(text: str, most: int = 60) -> str:
    """A user's text in quotes, cut short, with control characters made visible."""
    return repr(text if len(text) <= most else text[:most] + "...")


def without_shared_folder(files: list[str]) -> dict[str, str]:
    """Each path from the deepest folder that holds them all, be it of another system."""
    parts = [re.split(r"(?<=[\\/])", each) for each in files]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {file: "".join(each[depth:]) for file, each in zip(files, parts, strict=True)}


def suggestion(word: str, choices: Iterable[str]) -> str:
    """'Did you mean ...? ' for the nearest choice, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold()[:100], by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}? " if nearest else ""


def writable(text: str) -> str:
    """A file's name may hold bytes that are no UTF-8. They are shown as \\xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
