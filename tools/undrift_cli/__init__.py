"""The `undrift` command. `main` declares it; the other modules do the work, and load only when a command runs."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    CHANGES = 2
    TERMINAL = 3
    TIMED_OUT = 4


class CliError(Exception):
    """The message is for the user: what went wrong, and what to do."""
