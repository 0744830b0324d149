"""Reading, in a few calls, the items of the state table that many previews would each make a call for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from botocore.exceptions import ClientError

from undrift.manifest.reading import Manifest
from undrift.reconciler.runtime import Runtime
from undrift.store.state import CONTROL, STATUS, UnreadableItem, claim_id


@contextmanager
def reading_ahead(runtime: Runtime, manifests: Sequence[Manifest], moved_from: Mapping[str, str]) -> Iterator[None]:
    """Fills `StateTable.ahead` for a while. If an item cannot be read, the preview that needs it finds that out."""
    table = runtime.state_table
    keys = [moved_from.get(str(each.id), str(each.id)) for each in manifests]
    targets = {target for each in manifests for target in each.kind.targets(each.id, each.spec)}
    with suppress(ClientError, UnreadableItem):
        table.read_ahead([*((key, CONTROL) for key in (*keys, *targets)), *((key, STATUS) for key in targets)])
        held = (state.current.claim for state in table.states(keys).values())
        named = (
            each.kind.declared_name(runtime.policy.environment_for(each, runtime.hub), each.spec, each.policy)
            for each in manifests
        )
        table.read_ahead((claim_id(claim), "claim") for claim in (*held, *named) if claim)
    try:
        yield
    finally:
        table.ahead.clear()
