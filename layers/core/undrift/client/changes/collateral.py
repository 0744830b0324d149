"""What a delete would take with it, although a manifest still declares it or says to keep it."""

from collections.abc import Iterator, Mapping, Sequence

from undrift.client.changes.removals import Removal
from undrift.client.changes.resource_names import ClaimNames, manifest_of
from undrift.client.changes.stored import Store, Stored, kind_of
from undrift.drivers.registry import KINDS


def still_declared(
    stored: Stored, names: ClaimNames, stores: Sequence[Store], removals: Sequence[Removal]
) -> Iterator[str]:
    """Objections to a prune that would delete what a remaining row declares. Only readable rows are checked."""
    if not (deleted := _deleted(stored, removals)):
        return
    kinds = {kind_of(key) for key in deleted.values()}
    staying = stored.keys - {each.key for each in removals}
    outside = staying - {each.key for each in stores}
    for key in stored.readable([key for key in outside if kind_of(key) in kinds]):
        row = stored.row(key)
        manifest = manifest_of(stored, row) if row and not row.delete else None
        if manifest and (owner := deleted.get(names.named_by(manifest) or "")):
            advice = "give that manifest undrift/moved-from, or delete it first"
            yield f"{owner} would be deleted, but {key} declares the same resource; {advice}"
    yield from _left_unreadable(stored, deleted, sorted(staying), "keep it, or delete it by name if that is meant")
    parts = {each.id for each in KINDS.values() if each.part_of and each.part_of.kind in kinds}
    yield from _parts_lost(stored, deleted, stored.readable([key for key in staying if kind_of(key) in parts]))


def retained_in_vain(stored: Stored, removals: Sequence[Removal]) -> Iterator[str]:
    retained = [each.key for each in removals if each.action == "retain"]
    deleted = _deleted(stored, removals)
    yield from _parts_lost(stored, deleted, retained)
    yield from _left_unreadable(stored, deleted, retained, "give both the deletion policy retain")


def _left_unreadable(stored: Stored, deleted: Mapping[str, str], keys: Sequence[str], advice: str) -> Iterator[str]:
    encrypting = {key for key in deleted.values() if kind_of(key) in KINDS and KINDS[kind_of(key)].encrypts}
    holding = [key for key in keys if kind_of(key) in KINDS and KINDS[kind_of(key)].holds_data] if encrypting else []
    for key, state in stored.states(stored.readable(holding)).items():
        if not KINDS[kind_of(key)].for_subtype(state.current.subtype).holds_data:
            continue
        for target in sorted(filter(state.links.get, encrypting)):
            yield f"{target} would be deleted, and what {key} holds is encrypted with it; {advice}"


def _deleted(stored: Stored, removals: Sequence[Removal]) -> dict[str, str]:
    """The keys of the rows whose resources this command deletes, by claim."""
    states = stored.states(each.key for each in removals if each.action == "delete" and not each.row.delete)
    return {state.current.claim: key for key, state in states.items() if state.current.claim}


def _parts_lost(stored: Stored, deleted: Mapping[str, str], keys: Sequence[str]) -> Iterator[str]:
    for key, state in stored.states(keys).items():
        kind, ref, row = KINDS.get(kind_of(key)), state.current.ref, stored.row(key)
        if kind and kind.part_of and ref and ref.key and row and not row.delete:
            environment, whole = ref.environment, KINDS[kind.part_of.kind]
            if owner := deleted.get(whole.claim(environment, kind.part_of.key(ref.key))):
                yield f"AWS would delete {key} along with {owner}; keep both, or delete the first beforehand"
