"""Other people's text, made fit for a report or a terminal."""

import difflib
import io
import sys
from collections.abc import Iterable, Sequence

_LONGEST = 16_384  # characters


def storable(value: object) -> str:
    """Text that UTF-8 can hold and a person can read. Of a huge one, the start and the end are kept."""
    text, half = str(value), _LONGEST // 2 - 50
    if len(text) > _LONGEST:
        text = f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def printable(line: str) -> str:
    """Text from someone else's files must not move the cursor, or start a line of its own."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)


def escape_what_the_terminal_lacks() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def suggestion(given: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(given, list(known), n=1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Sequence[str], most: int = 5, word: str = "and") -> str:
    """As in a sentence: a, b and c."""
    *rest, last = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(rest)} {word} {last}" if rest else last


def product(shape: Iterable[object]) -> str:
    """A shape as users read it."""
    return "×".join(map(str, shape)) or "a scalar"


def dimensions(shape: Iterable[object]) -> str:
    """A shape as users type it."""
    return "x".join(map(str, shape)) or "scalar"
