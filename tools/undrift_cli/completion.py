"""The values that a shell offers for an argument. None of them needs a call to AWS."""


def kinds(incomplete: str) -> list[str]:
    """Each kind by its short name, or by its id if it shares that name or if a service and a dot have been typed."""
    from undrift.drivers.registry import KINDS
    from undrift.model.kind_names import kinds_named

    if "." in incomplete:
        return sorted(kind if kind.startswith(incomplete) else kind.lower() for kind in KINDS)
    short_names = {kind: kind.partition(".")[2].lower() for kind in KINDS}
    return sorted(name if kinds_named(name, KINDS) == [kind] else kind.lower() for kind, name in short_names.items())


def kinds_before_a_name(incomplete: str) -> list[str]:
    return [f"{kind}/" for kind in kinds(incomplete)]
