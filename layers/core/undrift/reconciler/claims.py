"""What ties a physical resource to one row: its claim, the other names that events use, and a copy of its id."""

from collections.abc import Collection
from dataclasses import replace

from undrift.model.outcome import NotReady, Stop, Terminal, Waiting
from undrift.model.policy import DeletionPolicy
from undrift.model.state import External, ExternalRef
from undrift.model.status import ALREADY_MANAGED, TERMINAL, holds
from undrift.reconciler.context import ReconcileContext
from undrift.store.dynamo import Write
from undrift.store.recoveries import AssignedId, put_assigned, read_assigned
from undrift.store.state import ClaimTaken

# A row has no claim on a resource that is someone else's, so no event tells it when that resource goes.
CONFLICT_RECHECK = 300


def claim_of(context: ReconcileContext, ref: ExternalRef) -> str | None:
    return context.kind.claim(ref.environment, ref.key) if ref.key else None


def other_owner(context: ReconcileContext, claim: str | None) -> str | None:
    """The row, other than this one, that has claimed a resource."""
    owner, dry_run = claim and context.state_table.owner(claim), context.dry_run
    is_known = owner == context.key or (dry_run and owner in dry_run.moved_to)
    # A backup may have the claims of rows that have gone since.
    if owner and not is_known and not context.desired_table.get([owner]):
        owner = None
    if dry_run and claim:
        owner = dry_run.moved_to.get(owner, owner) if owner else dry_run.wanted_by.get(claim)
    return owner if owner and owner != context.key else None


def take_claim(context: ReconcileContext, ref: ExternalRef, *writes: Write) -> None:
    """Claim the resource for this row, and make the writes with it. Raises Stop if another row has claimed it."""
    before, claim = context.external, claim_of(context, ref)
    if context.dry_run and (owner := other_owner(context, claim)):
        raise Stop(claimed_by(owner, ref))
    context.update(ref=ref, claim=claim)
    try:
        context.commit(*claim_writes(context, before), *writes)
    except ClaimTaken as taken:
        # Without tags, two rows have made the same create call, and its result is the other row's.
        context.external = before if context.kind.taggable else replace(before, creation=None)
        raise Stop(claim_refused(context, taken.owner, ref)) from None


def claim_writes(context: ReconcileContext, before: External) -> list[Write]:
    """The writes that take the row's present claim, and give up the one that it had before."""
    table, claim = context.state_table, context.external.claim
    writes = [table.remove_claim(before.claim)] if before.claim and before.claim != claim else []
    return [*writes, table.put_claim(claim, context.key)] if claim else writes


def release_writes(context: ReconcileContext, external: External) -> list[Write]:
    """The writes that give up the claim of a resource that has been deleted, or that the row no longer manages."""
    table, claim, paths = context.state_table, external.claim, external.secret_paths
    if not claim:
        return []
    writes = [table.remove_claim(claim)]
    if external.is_foreign:
        return writes
    is_gone = external.is_deleting and external.deletion_policy is DeletionPolicy.DELETE
    if is_gone or not external.adopted:
        # undrift hears no event for its own calls, and whoever once created a resource of this name did not make this.
        writes.append(table.remove_creator(claim))
    if paths:
        # A resource that stays keeps its secrets, which the manifest that adopts it next must not show.
        writes.append(table.remove_secret_paths(claim) if is_gone else table.put_secret_paths(claim, paths))
    return writes


def claim_refused(context: ReconcileContext, owner: str, ref: ExternalRef | None) -> NotReady:
    assert ref
    if context.desired_table.get([owner]):
        return claimed_by(owner, ref)
    context.enqueue(owner)
    return Waiting("Pending", f"waiting for {owner}, whose row has gone, to release {ref.key}")


def claimed_by(owner: str, ref: ExternalRef) -> Terminal:
    message = f"{ref.key} is already managed as {owner}; use another name"
    return Terminal(ALREADY_MANAGED, message, recheck=CONFLICT_RECHECK)


def doubt_new_conflict(context: ReconcileContext) -> None:
    """Read again once reads have caught up, because the resource in the way may have been deleted a moment ago."""
    if not (context.stored and holds(context.stored.status, TERMINAL)):
        context.read_again_after(context.consistency.lag)


def set_event_aliases(context: ReconcileContext, aliases: Collection[str]) -> None:
    """Have the events that use these names, and no others, find this row."""
    table, key, old = context.state_table, context.key, set(context.state.event_aliases)
    if old != set(aliases):
        context.state.event_aliases = sorted(aliases)
        if context.external.subtype and not old:
            # A type's events find their row by these names alone, so a change that the read has missed went unheard.
            context.read_again_after(context.consistency.lag)
        elif old - set(aliases) and context.external.last.recent:
            # The read may be from before undrift's own write, and show a name that events no longer use.
            context.read_again_after(context.consistency.lag)
        added = (table.put_event_alias(name, key) for name in sorted(set(aliases) - old))
        context.commit(*added, *(table.remove_event_alias(name, key) for name in sorted(old - set(aliases))))


def copy_id(context: ReconcileContext, resource_id: str) -> None:
    """Keep, outside the state table, the id of a resource that has neither a name nor tags.

    Without it, a loss of the state table would publish a second version, or provision a second, empty instance.
    """
    if context.state.copied_id != resource_id:
        context.state.copied_id = resource_id
        context.commit(put_assigned(context.desired_table, context.key, AssignedId(resource_id, context.external.uid)))


def forgotten_id(context: ReconcileContext) -> AssignedId | None:
    """The resource id that `copy_id` stored, if the row's state does not know that id."""
    assigned = read_assigned(context.desired_table, context.key)
    return assigned if assigned and assigned.resource != context.state.copied_id else None
