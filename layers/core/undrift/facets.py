"""Facets and services that several kinds share."""

from collections.abc import Callable, Iterator, Mapping

from undrift.aws import Api, Call
from undrift.kind import TAGS, Change, Facet, Observed, Service
from undrift.values import Doc, Json, is_empty

IAM = Service("iam", "iam", "iam", checks_per_minute=60, is_global=True)
LAMBDA = Service("lambda", "lambda", "lambda", checks_per_minute=180)
SQS = Service("sqs", "sqs", "sqs", checks_per_minute=600, lag=60)


def tag_list(tags: Mapping[str, str]) -> list[Doc]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def tag_map(tags: list[Doc]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in tags}


def tagging(
    add: str,
    remove: str,
    *,
    form: Callable[[Mapping[str, str]], Json] = dict,
    arn_as: str | None = None,
) -> Facet:
    """Tags, set and removed by key. `arn_as` names the parameter when the calls take an ARN for the handle."""

    def write(change: Change) -> Iterator[Call]:
        handle = {arn_as: change.observed.arn} if arn_as else change.observed.handle
        want, have = change.target[TAGS], change.observed.spec.get(TAGS, {})
        if added := {key: value for key, value in want.items() if have.get(key) != value}:
            yield Call(add, {**handle, "Tags": form(added)})
        if removed := sorted(have.keys() - want.keys()):
            yield Call(remove, {**handle, "TagKeys": removed}, removes=True)

    return Facet("tags", (TAGS,), write, (add, remove))


def setting(
    name: str,
    field: str,
    put: str,
    delete: str,
    *,
    read: Callable[[Api, Observed], Doc] | None = None,
    reads: tuple[str, ...] = (),
    at_create: bool = True,
) -> Facet:
    """One optional field, with one call that sets it and one that takes it away."""

    def write(change: Change) -> Iterator[Call]:
        value: Json = change.target.get(field)
        yield change.call(delete, removes=True) if is_empty(value) else change.call(put, **{field: value})

    return Facet(name, (field,), write, (put, delete), read, reads, at_create)
