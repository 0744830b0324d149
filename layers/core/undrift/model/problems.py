"""What is wrong with a manifest, and where. The CLI shows a problem's file and line; a reconcile puts it in status."""

import difflib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from undrift.model.paths import Path


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    # An unknown field or choice may be newer than undrift's models, so `--validate=warn` can let it through.
    unknown: bool = False

    def __str__(self) -> str:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")
        return f"{where}: {self.message}" if where else self.message


class Invalid(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A clause to append to a message, or nothing when no choice is near."""
    by_folded = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]}?" if nearest else ""


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def some_of(names: list[str], most: int = 5) -> str:
    """For a message, which has no room for every subnet of a large VPC or every route of a large API."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
