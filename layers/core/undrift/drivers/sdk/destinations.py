"""For kinds that have a service deliver to other resources, as a rule does to its targets."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from undrift.aws.api import Call
from undrift.drivers.sdk.declaration import Change
from undrift.drivers.sdk.stack_names import is_stacks_own
from undrift.drivers.services import DESTINATIONS
from undrift.model.problems import Problem, repeated
from undrift.model.templates import DYNAMIC
from undrift.model.values import Doc, Json, is_empty

# The services in which the stack has something that takes deliveries.
_OWN_SERVICES = ("events", "lambda", "logs", "sqs", "states")


def is_pending(value: Json) -> bool:
    """Whether a reference has yet to give all or part of a value. Admission sees the value again once it has."""
    return not isinstance(value, str) or DYNAMIC.search(value) is not None


def service_of(arn: Json) -> str | None:
    """The service that an ARN names. It is None while a reference may decide that, and "" for any other text."""
    found = re.match(r"arn:[\w-]+:([\w-]+):", str(arn))
    return found[1] if found else None if is_pending(arn) else ""


def receivers(arns: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """For `uses`: the resources that a service would reach with its own rights, as it has been given no role."""
    return ((kind, arn) for arn in arns if (kind := DESTINATIONS.get(service_of(arn) or "")))


def refuse_stack_destinations(field: str, arns: Iterable[Json], stem: str) -> Iterator[Problem]:
    """For `reserved`. The stack's handlers trust whatever reaches them, so no role or setting opens this."""
    for arn in (each for each in arns if service_of(each) in _OWN_SERVICES):
        # The name follows the resource's type, in an ARN that has one.
        if any(is_stacks_own(part, stem) for part in re.split("[:/]", str(arn).split(":", 5)[-1])[:2]):
            yield Problem(("spec", field), f"cannot deliver to a part of undrift's own stack, named {stem}-...")


def write_entries(
    change: Change, key: str, limit: int, put: Callable[[Doc], Call], remove: Callable[[str], Call]
) -> Iterator[Call]:
    """The calls for a facet of one list, whose entries are put and removed by their `key`.

    New entries come before old ones go, so that no delivery is lost, unless AWS's `limit` leaves no room for them.
    """
    ((field, want),) = change.target.items()
    have = change.observed.spec.get(field, [])
    leaving = sorted({each[key] for each in have} - {each[key] for each in want})
    excess = max(0, len(want) + len(leaving) - limit)
    yield from map(remove, leaving[:excess])
    for entry in want:
        if entry not in have:
            yield put({name: value for name, value in entry.items() if not is_empty(value)})
    yield from (replace(remove(name), removes=True) for name in leaving[excess:])


def check_unique(field: str, entries: list[Doc], key: str) -> Iterator[Problem]:
    for name in sorted(repeated(each[key] for each in entries)):
        yield Problem((field,), f"has {name} twice")
