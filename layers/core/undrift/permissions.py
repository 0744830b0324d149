"""The IAM permissions that the reconciler needs for a kind, derived from the operations it declares."""

from undrift.kind import Grant, Kind


def grants_for(kind: Kind) -> tuple[Grant, ...]:
    service = kind.service
    actions = sorted(f"{service.prefix}:{name}" for name in kind.read_operations | kind.write_operations)
    arn = f"arn:{{partition}}:{service.prefix}:{'' if service.is_global else '*'}:{{account}}:{kind.arn}"
    return (Grant(tuple(actions), (arn,)), *kind.grants)
