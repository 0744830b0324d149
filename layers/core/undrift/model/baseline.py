"""What undrift remembers of the settings that a manifest does not declare, so that it can report their changes."""

from dataclasses import dataclass, field

from undrift.model.paths import Path
from undrift.model.values import Doc, Json

FULL_READ_SECONDS = 24 * 3600


@dataclass(frozen=True)
class OpenChange:
    """A setting that has left its accepted value."""

    # As a manifest would spell it.
    name: str
    accepted: Json
    widens_access: bool
    principal: str


@dataclass(frozen=True)
class Baseline:
    # The undeclared settings as they were last read, in the API's names, and without secrets.
    settings: Doc = field(default_factory=dict)
    # The paths that `settings` leaves out, as `ManagementPolicy.ignored` has paths.
    unwatched: list[tuple[str, ...]] = field(default_factory=list)
    # The fields that the watch covers, so that the first value of one that a later release adds is no change. It is
    # empty until the settings have been read.
    fields: list[str] = field(default_factory=list)
    # When every setting was last read, and by field, why a read of it has failed.
    read_at: float = 0
    unread: dict[str, str] = field(default_factory=dict)
    changes: dict[Path, OpenChange] = field(default_factory=dict)

    # The recent events, which say what to read and who has changed it.
    events: list[Doc] = field(default_factory=list)
    # When a difference was first read that no event explains. It is reported once a stale read cannot be its cause.
    doubted: dict[Path, float] = field(default_factory=dict)
    # The fields that undrift has written since the resource last settled.
    written: list[str] = field(default_factory=list)
    # The earlier values of the settings that seem to have moved with such a write, or by AWS's doing, and when that was
    # read. A late event may yet show that someone else has changed them.
    side_effects: dict[Path, Json] = field(default_factory=dict)
    side_effects_at: float = 0

    def is_full_read_due(self, now: float) -> bool:
        return now >= self.read_at + FULL_READ_SECONDS
