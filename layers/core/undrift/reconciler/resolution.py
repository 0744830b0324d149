"""Resolving a spec's references: which targets can be used yet, and the values that they give."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from undrift.model.ids import ResourceId
from undrift.model.outcome import NotReady, Stop, Terminal, Waiting
from undrift.model.problems import Invalid
from undrift.model.state import ResourceState
from undrift.model.status import Condition
from undrift.model.templates import unescaped
from undrift.model.values import Doc, map_strings
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.cycles import true_cycle, waiting_for_row
from undrift.reconciler.driver import Desired
from undrift.reconciler.references import link_to, wake_rows
from undrift.reconciler.target_values import CEILING, NOT_READY, TargetValues, note_followed
from undrift.schema.links import Link, links_in, map_links
from undrift.schema.reading import SpecReader
from undrift.schema.types import Reference
from undrift.store.state import Dependant, TargetChanged

# Each edge is a write, and a manifest may need thousands. With less time left, the next reconcile goes on.
EDGE_SECONDS = 5
_STUCK = "ReferenceTerminal"
# The member under which `require_target` adds its link to a spec.
_REQUIRED = "#required"


def resolve(
    context: ReconcileContext, declared: Doc, create_fields: Collection[str], deferrable: Collection[str] = ()
) -> Desired:
    """The spec with the value of each reference. Raises Invalid if a value does not fit its field.

    A reference in one of `create_fields` needs its target to be ready, and any other needs it only to exist. Where a
    target is itself waiting for this resource, existence is enough, and a create goes without `deferrable` fields.
    """
    state = context.state
    by_field = {name: links for name, value in declared.items() if (links := list(links_in(value)))}
    targets = frozenset(str(link.target) for links in by_field.values() for link in links)
    is_new = not targets <= state.links.keys()
    state.refers_to = sorted(targets)
    note_followed(context, by_field)
    # The edge goes in before the target is read. A target that changes after that read will find it.
    for target in sorted(targets):
        if target not in state.links:
            context.need_time(EDGE_SECONDS)
            link_to(context, target)
    others = context.states_of(targets)
    in_cycle = waiting_for_row(context, others)

    def named_in(fields: Collection[str]) -> set[str]:
        return {str(link.target) for name in fields for link in by_field.get(name, ())}

    to_create = named_in(create_fields)
    awaited = {str(link.target) for links in by_field.values() for link in links if not _is_early(context, link)}
    waiting = in_cycle | (targets - awaited)
    to_create |= {str(link.target) for links in by_field.values() for link in links if link.reference.needs_ready}
    unusable = {
        target: obstacle
        for target in sorted(targets)
        if (obstacle := _acquire(context, target, others.get(target), target in to_create, target in waiting))
    }
    found = TargetValues(context, others, by_field, unusable)
    unresolved = frozenset(name for name, links in by_field.items() if any(each in found.obstacles for each in links))
    deferred = frozenset(
        name for name in unresolved.intersection(deferrable) if named_in([name]) & unusable.keys() <= in_cycle
    )
    needed = targets if state.outputs.values else named_in(set(create_fields) - set(deferrable))
    state.blocked_on = sorted(each for each in needed & unusable.keys() if not _exists(others.get(each)))
    state.lacks_value_of = sorted(needed & found.lacking)
    not_ready: tuple[NotReady, ...] = tuple(dict.fromkeys(found.obstacles.values()))
    if cycle := true_cycle(context, others):
        not_ready, unresolved, deferred = (cycle,), frozenset(by_field), frozenset()
    if is_new and unresolved and in_cycle:
        # This row has closed the cycle, so the others do not know yet that they may go on.
        wake_rows(context, sorted(in_cycle - {context.key}))
    context.note(references=_condition(targets, not_ready))
    spec = _with_values(
        context, {name: each for name, each in declared.items() if name not in unresolved}, found.values
    )
    changing = frozenset(name for name, links in by_field.items() if not found.changing.isdisjoint(links))
    to_wake = frozenset(str(link.target) for each in by_field.values() for link in each if link.reference.wakes_target)
    return Desired(spec, unresolved, not_ready, deferred, changing, targets, to_wake)


def resolve_whole(context: ReconcileContext, declared: Doc) -> Desired:
    """For a driver that can do nothing with a part of a spec, and takes no secrets. Raises Stop until all is known."""
    desired = resolve(context, declared, declared) if any(links_in(declared)) else Desired(declared)
    if desired.not_ready:
        raise Stop(*desired.not_ready)
    return replace(desired, spec=map_strings(desired.spec, unescaped))


def require_target(context: ReconcileContext, target: str, export: str) -> str:
    """Resolve a target that the spec implies, and give its export. Raises Stop until it is ready."""
    resource = ResourceId.parse(target)
    assert resource and context.manifest
    link = Link(resource, Reference(export, resource.kind, export))
    return str(resolve_whole(context, context.manifest.spec | {_REQUIRED: link}).spec[_REQUIRED])


def with_present_values(context: ReconcileContext, declared: Doc) -> Doc:
    """The fields whose references all have an output to take now. This writes no edge, so nothing is held."""
    others = context.states_of(str(link.target) for link in links_in(declared))

    def value(link: Link) -> str | None:
        other = others.get(str(link.target))
        return other.outputs.values.get(link.reference.export) if other else None

    return {name: map_links(each, value) for name, each in declared.items() if all(map(value, links_in(each)))}


def _with_values(context: ReconcileContext, declared: Doc, values: Mapping[Link, str]) -> Doc:
    reader, schema = SpecReader(context.namespace, context.runtime.kinds), context.kind.schema
    fields = schema.fields
    spec = {
        name: reader.resolved(fields[name].type, value, (*schema.root, fields[name].name), values.__getitem__)
        if name in fields
        else map_links(value, values.__getitem__)
        for name, value in declared.items()
    }
    if problems := [each for each in reader.problems if not each.unknown]:
        raise Invalid(*(replace(each, message=f"{each.message}, once its ref has a value") for each in problems))
    return spec


def _is_early(context: ReconcileContext, link: Link) -> bool:
    """Whether the link takes a value without whose use its target cannot become ready."""
    return link.member.lower() in map(str.lower, context.runtime.kinds[link.target.kind].early_status)


def _exists(other: ResourceState | None) -> bool:
    return other is not None and bool(other.outputs.values)


def _acquire(
    context: ReconcileContext, target: str, other: ResourceState | None, is_to_create: bool, waits_for_row: bool
) -> Waiting | None:
    """Mark a target as in use by this row, which holds up the target's delete. Or say why it cannot be used yet."""
    if other is None or other.current.is_released:
        # The target's row may be stored already, and its first reconcile be a moment away.
        is_applied = not context.dry_run and context.desired_table.get([target])
        return Waiting("ReferenceNotFound", f"waiting for {target}{'' if is_applied else ' to be applied'}", CEILING)
    state, outputs, uid = context.state, other.outputs, other.current.uid
    before, moving_from = state.links[target], state.moving_from
    # Once in use, a target only has to exist: its own troubles must not stop this resource's repairs.
    if outputs.values and before == uid:
        return None
    if other.current.is_deleting:
        return Waiting("ReferenceDeleting", f"{target} is being deleted", CEILING)
    not_ready, is_moving = Waiting(NOT_READY, f"waiting for {target}", CEILING), bool(before and other.retiring)
    if not outputs.values or ((is_to_create or is_moving) and not (outputs.ready or waits_for_row)):
        return Waiting(_STUCK, f"{target} cannot become ready; see its status", CEILING) if outputs.stuck else not_ready
    context.need_time(EDGE_SECONDS)
    table, state.links[target] = context.state_table, uid
    if is_moving and target != context.key:
        state.moving_from = sorted({*moving_from, target})
        # The target must not take how this row has fared so far for the result of the move.
        state.outputs = replace(state.outputs, ready=False, stuck=False)
    # This is one transaction, so either the target's delete sees the edge or the commit fails.
    checks = [table.still_has_outputs(target, uid)] if target != context.key else []
    try:
        context.commit(table.put_edge(target, Dependant(context.key, holds=True)), *checks)
    except TargetChanged:
        state.links[target], state.moving_from = before, moving_from
        return not_ready
    return None


def _condition(targets: Collection[str], not_ready: Sequence[NotReady]) -> Condition:
    if not not_ready:
        return Condition(True, "Resolved" if targets else "NoReferences")
    stuck = [each for each in not_ready if isinstance(each, Terminal) or each.reason == _STUCK]
    return Condition(False if stuck else None, (stuck or not_ready)[0].reason, "; ".join(e.message for e in not_ready))
