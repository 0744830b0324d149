"""What recent events say of undeclared settings: which ones to read, and who has changed them.

An event is a cause as the history keeps it, with up to three marks.
"""

import re
from collections.abc import Sequence

from undrift.diff.changes import FieldChange
from undrift.drivers.sdk.declaration import SdkKind
from undrift.drivers.sdk.undeclared.reading import separate_reads, watched_fields
from undrift.model.paths import Path
from undrift.model.values import Doc
from undrift.reconciler.attribution import is_tagging_call, may_have_written, operation_of, rank_causes
from undrift.reconciler.undeclared import OWN_WRITE

# The settings have been compared since the event came. Until then it does not expire.
COMPARED = "compared"
# A change has been reported with the event as its cause.
SPENT = "spent"
# undrift has written since, so the event explains only the settings that its request names.
OVERTAKEN = "overtaken"

# A service that acts for itself, as a scaler does. A service that acts for a user keeps the user's ARN.
_AWS_ITSELF = re.compile(r"\.amazonaws\.com$|^AWS Internal$|:assumed-role/AWSServiceRoleFor")


def fields_to_read(kind: SdkKind, event: Doc) -> set[str]:
    """The fields with a read of their own that an event may have changed."""
    operation, groups = operation_of(event["eventName"]), separate_reads(kind)
    # CloudTrail has names of its own for some operations, such as PutBucketPublicAccessBlock.
    named = [group for group, writes in groups.items() if operation in writes or any(e in operation for e in group)]
    is_known = named or operation in kind.write_operations or is_tagging_call(operation)
    fields = {name for group in (named if is_known else groups) for name in group}
    return fields.union(*(kind.watch.side_effects.get(name, ()) for name in fields))


def is_call(event: Doc) -> bool:
    """False for another manifest's write, and for a service's own event, whose principal is its source."""
    return event["eventName"] != OWN_WRITE and not event["principal"].startswith("aws.")


def explains(kind: SdkKind, event: Doc, path: Path) -> bool:
    """Whether an event is a sure enough cause that the change can be reported without waiting for another."""
    member, named = str(path[0]), set(event.get("members", ()))
    if not is_call(event):
        return False
    if member not in kind.schema.fields:
        return operation_of(event["eventName"]) in separate_reads(kind)[member,]
    if not may_have_written(kind, member, event):
        return False
    if any(names(event, str(step)) for step in path):
        return True
    return not event.get(OVERTAKEN) and named.isdisjoint(name.lower() for name in watched_fields(kind))


def names(event: Doc, member: str) -> bool:
    """Whether the event's request has this member. It may name one item of a list, as `vpc` is of `VPCs`."""
    stem = re.sub("e?s$", "", member.lower())
    return any(each.startswith(stem) for each in event.get("members", ()))


def causes_of(kind: SdkKind, path: Path, events: Sequence[Doc]) -> list[Doc]:
    """The events that are most likely to have changed a setting, the likeliest first."""
    sure = [each for each in events if explains(kind, each, path)]
    if path[0] not in kind.schema.fields:
        return sure[::-1]
    fresh = [each for each in sure if not each.get(SPENT)]
    # Failing those, the change may have come along with what someone's call was for.
    others = [each for each in events if is_call(each) and not is_by_aws(each)]
    ranked, likeliest = rank_causes(kind, [FieldChange("", path=path)], fresh or sure or others)
    return ranked[: max(1, likeliest)]


def is_by_aws(event: Doc) -> bool:
    return bool(_AWS_ITSELF.search(event["principal"]))
