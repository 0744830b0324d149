"""What KMS's kinds share, and what other services' kinds need to name a key."""

import re
from collections.abc import Iterator

from undrift.manifest.kind import Request
from undrift.model.problems import Problem
from undrift.model.values import Json

NOT_FOUND = ("NotFoundException",)
_ARN = r"^arn:[^:]+:kms:[^:]*:[^:]*:"


def key_id(key: str) -> str:
    """A key's id, from that or from its ARN. An alias is left as it is, as its ARN may be another account's."""
    return re.sub(f"{_ARN}key/", "", key)


def without_arn(key: str) -> str:
    """Like `key_id`, and an alias's ARN also becomes its name."""
    return re.sub(_ARN, "", key_id(key))


def stacks_key(request: Request, key: Json, *path: str) -> Iterator[Problem]:
    if request.is_own_key(key):
        yield Problem(("spec", *path), "the key of undrift:kmsKeyArn is for undrift's own stack alone")
