"""The edges between resources, which wake dependants and order deletes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from undrift.model.state import Outputs, ResourceState
from undrift.model.values import digest
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.wait_loop import MAX_KEYS, loop_name
from undrift.store.lease import make_due
from undrift.store.state import Dependant

# Differs from every fingerprint. Dependants may have seen outputs that were never announced, so they must be woken even
# if the outputs go back to those that were.
UNANNOUNCED = "?"


def link_to(context: ReconcileContext, target: str) -> None:
    """Make sure that there is an edge to the target, by which the target can find this row."""
    if target not in context.state.links:
        context.state.links[target] = ""
        context.commit(context.state_table.put_edge(target, Dependant(context.key, holds=False)))


def drop_links(context: ReconcileContext, keep: Collection[str] = ()) -> None:
    for target in sorted(context.state.links.keys() - set(keep)):
        held = context.state.links.pop(target)
        context.commit(context.state_table.remove_edge(target, context.key))
        if held:
            # The target's delete may be waiting for this row. If the request is lost, the target's wait loop finds out.
            context.enqueue(target)


def finish_moving(context: ReconcileContext) -> None:
    """Call this when the row is synced. Each target that has been replaced may then delete its old resource."""
    targets, context.state.moving_from, context.state.refers_to = context.state.moving_from, [], []
    if targets:
        context.commit()
        wake_rows(context, targets)


def targets_in_use(state: ResourceState) -> list[str]:
    return [target for target, uid in state.links.items() if uid]


def holders(context: ReconcileContext) -> list[str]:
    """The dependants that a delete must wait for."""
    names = [each.key for each in context.state_table.dependants(context.key) if each.holds and each.key != context.key]
    # Resources that use each other, and are all being deleted, would wait for ever. So they do not hold each other up,
    # and their kind's delete removes the references.
    used = reachable(context, targets_in_use) if names else {}
    rows = context.desired_table.get(name for name in names if name in used)
    return [name for name in names if not (name in rows and rows[name].delete)]


def outputs_fingerprint(context: ReconcileContext, *, as_if_ready: bool = False) -> str:
    """A digest of all that dependants care about, or "" for a resource that has nothing to tell."""
    state, outputs = context.state, context.state.outputs
    if not (outputs.values or outputs.stuck):
        return ""
    return digest(
        [
            context.external.uid,
            context.external.creation_id,
            state.version,
            outputs.values,
            outputs.ready or as_if_ready,
            outputs.stuck and not outputs.ready,
        ]
    )


def withdraw_outputs(context: ReconcileContext) -> None:
    """Call this when the resource has gone.

    A new one may have the very same outputs. The dependants must hear of it all the same, as AWS may have deleted
    them along with the old one.
    """
    state = context.state
    if state.outputs.values:
        state.announced, state.announced_up_to = UNANNOUNCED, ""
    state.outputs = Outputs()


def wake_dependants(context: ReconcileContext) -> bool:
    """Call this once the state is committed. False means that some dependants are still to be woken."""
    state, current = context.state, outputs_fingerprint(context)
    about, _, after = state.announced_up_to.partition(" ")
    keys = [each.key for each in context.state_table.dependants(context.key) if about != current or each.key > after]
    if (woken := wake_rows(context, keys)) < len(keys):
        if woken:
            state.announced_up_to = f"{current} {keys[woken - 1]}"
        return False
    state.announced, state.announced_up_to = current, ""
    return True


def wake_rows(context: ReconcileContext, keys: Sequence[str]) -> int:
    """Ask for a reconcile of each row, in order. Gives how many were asked for before a failure, or time ran out.

    A single row gets an invocation of `wake`. More go through the request queue, whose concurrency is bounded.
    """
    if context.dry_run:
        return len(keys)
    if len(keys) == 1:
        return int(not context.out_of_time and context.enqueue(keys[0]))
    woken = 0
    while woken < len(keys):
        batch = _make_due(context, keys[woken : woken + MAX_KEYS])
        if not (batch and context.runtime.loops.fan_out(loop_name(context.key, context.runtime.new_id()), batch)):
            break
        woken += len(batch)
    return woken


def _make_due(context: ReconcileContext, keys: Sequence[str]) -> Sequence[str]:
    """Let the sweep back up the rows' requests, as the queue takes 12 minutes to deliver one again after a crash.

    Gives the keys that there was time for.
    """
    for index, key in enumerate(keys):
        if context.out_of_time:
            return keys[:index]
        make_due(context.state_table, key, context.now)
    return keys


def awaiting(claim: str) -> str:
    """The target of an edge from a refused row that names a resource, which no row may have claimed yet."""
    return f"#awaited/{claim}"


def wake_awaiting(context: ReconcileContext) -> None:
    """Call this when the resource is first ready. A row that is missed tries again by itself."""
    if claim := context.external.claim:
        wake_rows(context, [each.key for each in context.state_table.dependants(awaiting(claim))])


def reachable(
    context: ReconcileContext,
    onward: Callable[[ResourceState], Iterable[str]],
    known: Mapping[str, ResourceState] | None = None,
) -> dict[str, list[str]]:
    """Each resource that can be reached from this one, with the chain that leads there. `known` saves a first read."""
    chains = {target: [context.key, target] for target in onward(context.state)}
    frontier, states = list(chains), context.states_of(chains) if known is None else known
    while frontier:
        steps = [(key, target) for key in frontier if key in states for target in onward(states[key])]
        reached = {target: [*chains[key], target] for key, target in steps if target not in chains}
        chains |= reached
        frontier, states = list(reached), context.states_of(reached.keys() - {context.key})
    return chains
