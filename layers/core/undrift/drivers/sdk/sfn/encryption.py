"""A state machine's KMS key. A manifest may give its id or an alias, and Step Functions shows the key's ARN."""

from undrift.aws.api import Api
from undrift.drivers.sdk import key_aliases
from undrift.model.values import Doc, pick

FIELD = "encryptionConfiguration"


def with_declared_alias(api: Api, spec: Doc, machine: Doc) -> Doc:
    """A machine or a version, with the declared alias in place of the key that it points to. Raises CallFailed."""
    return {**machine, **key_aliases.as_declared(api, spec, pick(machine, [FIELD]))}
