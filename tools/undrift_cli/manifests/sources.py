"""From `-f` arguments to the bytes of each input."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from undrift.client.errors import UserError
from undrift_cli.manifests.documents import MAX_FILE_BYTES

_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Source:
    # None for standard input.
    path: Path | None
    # True if the file was found in a folder, so that nobody has said that it holds manifests.
    found: bool = False
    # Why nothing can be read here, though manifests may have been here: a broken link, or an empty folder.
    gap: str = ""

    def __str__(self) -> str:
        return str(self.path or "<stdin>")

    @cached_property
    def folder(self) -> Path:
        """What its relative paths start from. A pipe, as in `-f <(helm template .)`, has no folder of its own."""
        return self.path.parent if self.path and (self.found or self.path.is_file()) else Path()

    def read(self) -> bytes:
        """Read the input, up to one byte past the limit, so that endless input is refused too."""
        if self.path is None:
            return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        try:
            with self.path.open("rb") as file:
                return file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise UserError(f"Cannot read {self.path}: {error.strerror}.") from None


def find_sources(arguments: Sequence[str]) -> list[Source]:
    """Each input once, however many ways lead to it."""
    sources: dict[str, Source] = {}
    for given in arguments:
        if not given:
            # As from a variable that is not set. It must not stand for the working directory.
            raise UserError("-f was given an empty path.")
        if given == "-":
            sources[given] = Source(None)
        elif Path(given).is_dir():
            for source in _in_folder(Path(given), set()):
                sources.setdefault(os.path.realpath(str(source.path)), source)
        else:
            sources[os.path.realpath(given)] = Source(Path(given))
    return list(sources.values())


def _in_folder(folder: Path, visited: set[Path]) -> Iterator[Source]:
    """A folder's inputs.

    `rglob` would silently skip linked and unreadable folders, whose rows `--prune` would delete.
    """
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"Cannot read {folder}: {error.strerror}.") from None
    if not entries:
        # As a Git submodule is, until it is checked out.
        yield Source(folder, found=True, gap="is an empty folder")
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "node_modules":
            continue
        if entry.is_dir():
            yield from _in_folder(entry, visited)
        elif entry.suffix.lower() in _SUFFIXES and (entry.is_file() or not entry.exists()):
            yield Source(entry, found=True)
        elif not entry.exists():
            yield Source(entry, found=True, gap="is a link that leads nowhere")
