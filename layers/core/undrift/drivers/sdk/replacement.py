"""Planning a replacement: which resource takes the old one's place, and whether the old one must go first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from undrift.diff.compare import project
from undrift.drivers.sdk.creation import observe_absent
from undrift.drivers.sdk.declaration import SdkKind
from undrift.drivers.sdk.deletion import EMPTIED
from undrift.drivers.sdk.identity import Named
from undrift.drivers.sdk.locate import Locator
from undrift.drivers.sdk.replaceable import generated_name, why_not_first, why_not_replaced, with_generated_name
from undrift.drivers.sdk.series import succeeding
from undrift.drivers.sdk.update import Present
from undrift.model.observed import Observed
from undrift.model.operations import Verb
from undrift.model.outcome import CREATE_ONLY_CHANGED, NotReady, Terminal, cannot_change
from undrift.model.ownership import Deleting, without
from undrift.model.policy import DeletionPolicy
from undrift.model.state import External, ExternalRef
from undrift.model.values import digest, pick
from undrift.reconciler.claims import CONFLICT_RECHECK
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Desired, Plan, Replacement
from undrift.reconciler.replacement import keeps_replaced, may_exist, name_of, once_empty


@dataclass(frozen=True)
class Replacing:
    """The observation that a retiring resource must be deleted, or taken back, before anything else is done."""

    planned: Plan

    def plan(self) -> Plan:
        return self.planned


@dataclass(frozen=True)
class _Old:
    """A resource that the row has or had, with a fresh read of it."""

    external: External
    observed: Observed | None

    @property
    def is_going(self) -> bool:
        return Verb.DELETE in self.external.last.operations


class Replacer:
    """Serves one round. `desired` has the manifest's own name for the resource, not a generated one."""

    def __init__(self, context: ReconcileContext, kind: SdkKind, locator: Locator, desired: Desired) -> None:
        assert context.manifest
        self._context, self._kind, self._locator, self._desired = context, kind, locator, desired
        self._environment, self._fixed = (
            context.environment_of(context.manifest),
            (*kind.create_only, *kind.partly_fixed),
        )
        self._is_known = desired.unresolved.isdisjoint(self._fixed)
        has_name = self._is_known or not kind.has_composite_name
        self._name = kind.identity.key(desired.spec) if has_name and isinstance(kind.identity, Named) else None
        self._is_known &= kind.assigns_id or self._name is not None

    @property
    def _made_from(self) -> str:
        return digest([self._environment.region, self._name, pick(self._desired.spec, self._fixed)])

    @property
    def _fate(self) -> str:
        return "retained" if keeps_replaced(self._context) else f"deleted{once_empty(self._kind)}"

    def note_absent(self) -> None:
        """Note what the next create is made from. After an earlier create with other values, that is unknown."""
        context, external = self._context, self._context.external
        if context.policy.replaces and not may_exist(external, context.now):
            context.update(made_from=self._made_from)
        elif external.made_from and external.made_from != self._made_from:
            context.update(made_from="")

    def before_create(self) -> Plan | None:
        """For a replacement whose successor does not exist yet: the plan, unless that is simply to create it."""
        plan = self._plan_without_successor()
        if plan is None or plan.replacement is None:
            return None
        return replace(plan, replacement=replace(plan.replacement, is_under_way=True))

    def _plan_without_successor(self) -> Plan | None:
        context, current = self._context, self._context.external
        if not context.state.retiring or context.policy.observe:
            return None
        if may_exist(current, context.now) and not self._is_lost_and_outdated():
            return None
        old = self._read_retiring()
        if fitting := self._fitting(old):
            return Plan(replacement=self._going_back(fitting, made_from=self._made_from), exists=True)
        in_the_way = [each for each in old if self._collides(each, current)]
        if not (in_the_way and self._is_known and self._desired.is_known(self._kind.create_fields)):
            return None
        kept = [each for each in in_the_way if not each.is_going]
        if kept and (why_not_replaced(context, self._kind) or current.deletion_policy is DeletionPolicy.RETAIN):
            # The manifest no longer allows the old resource to be deleted, so the replacement is called off.
            return Plan(replacement=self._going_back(kept[-1], made_from=kept[-1].external.made_from), exists=True)
        return self._with_create(Plan(exists=True), current, self._replacement(None, in_the_way))

    def after_read(self, present: Present) -> Plan | None:
        """The plan for a resource that cannot be brought to its manifest in place. None for any other resource."""
        context, kind, plan = self._context, self._kind, present.planned
        foreseen = self._foreseen()
        if not (foreseen or any(each.reason == CREATE_ONLY_CHANGED for each in (*plan.not_ready, *plan.mismatches))):
            return None
        current, why_not = _Old(context.external, present.observed), why_not_replaced(context, kind)
        old = [] if context.policy.observe else self._read_retiring()
        replaced = Plan(exists=True, changes=plan.changes, drifted=plan.drifted, claim=plan.claim)
        if self._is_known and current.external.made_from == self._made_from:
            why_not = Terminal(CREATE_ONLY_CHANGED, "it was created with these values, so a replacement would not help")
        elif fitting := self._fitting(old):
            return replace(replaced, replacement=self._going_back(fitting, made_from=self._made_from))
        successor = self._successor([*old, current])
        in_the_way = [each for each in (*old, current) if self._collides(each, successor)]
        if in_the_way:
            why_not = why_not or why_not_first(context, kind)
        # With a mismatch, the other fields may describe another resource.
        steps = () if plan.mismatches and kind.has_composite_name else plan.steps
        if why_not:
            return replace(plan, steps=steps, not_ready=[*plan.not_ready, *plan.mismatches, *foreseen, why_not])
        if not in_the_way and (conflict := self._conflict(successor, [*old, current])):
            others = [each for each in plan.not_ready if each.reason != CREATE_ONLY_CHANGED]
            return replace(plan, steps=steps, mismatches=(), not_ready=[conflict, *others])
        return self._with_create(replaced, successor, self._replacement(successor, in_the_way))

    def _foreseen(self) -> list[Terminal]:
        """In a preview, the create-only changes that the same apply causes through references."""
        kind, dry_run, changing = self._kind, self._context.dry_run, self._desired.changing
        if names := [f"spec.{kind.schema.spell(name)}" for name in kind.create_only if name in changing]:
            return list(map(cannot_change, names))
        if not (dry_run and changing and kind.part_of and kind.has_composite_name and self._name is None):
            return []
        parents = (dry_run.planned.get(key) for key in self._desired.targets if f"/{kind.part_of.kind}/" in key)
        return [cannot_change("its name")] if any(each and each.is_renamed for each in parents) else []

    def _is_lost_and_outdated(self) -> bool:
        """Whether the successor has been deleted from outside, and the manifest has changed again since it was made."""
        current = self._context.external
        if not (current.existed and current.ref and self._is_known) or current.made_from == self._made_from:
            return False
        return self._locator.read_if_owned(current.ref) is None

    def _conflict(self, successor: External, own: Sequence[_Old]) -> NotReady | None:
        """Why the successor could not be created. This is checked before the old resource stops giving its values."""
        assert successor.ref
        taken = replace(successor.ref, key=self._locator.taken_key(successor.ref, self._desired))
        if taken.key is None:
            return None
        if taken in (each.external.ref for each in own):
            why = f"AWS would answer a create with {taken.key} again, so a replacement would not help"
            return Terminal(CREATE_ONLY_CHANGED, why, recheck=CONFLICT_RECHECK)
        return self._locator.conflict(taken)

    def _read_retiring(self) -> list[_Old]:
        context, found = self._context, []
        for uid in [each.uid for each in context.state.retiring]:
            with context.working_on(uid):
                ref = context.external.ref
                observed = self._locator.read_if_owned(ref) if ref else None
                found.append(_Old(context.external, observed))
        return found

    def _fitting(self, old: Sequence[_Old]) -> _Old | None:
        """The latest retiring resource that the manifest describes again, as after a rollback."""
        kind = self._kind
        write_only = kind.write_only_digests(self._desired.spec)
        for each in reversed(old if self._is_known else ()):
            ref, sent = each.external.ref, each.external.last.memos.get(Verb.CREATE, write_only)
            is_usable = each.observed and not each.is_going and ref and ref.environment == self._environment
            is_same = sent == write_only and (self._name is None or self._stands_for_name(each))
            if is_usable and is_same and not self._differs(each, set(self._fixed) - write_only.keys()):
                return each
        return None

    def _stands_for_name(self, old: _Old) -> bool:
        """Whether the manifest had the same name for that resource as it has now."""
        return self._kind.fold(old.external.stands_for or name_of(old.external)) == self._kind.fold(self._name or "")

    def _differs(self, old: _Old, fields: Iterable[str]) -> bool:
        assert old.observed
        kind, spec = self._kind, with_generated_name(self._kind, old.external, self._desired).spec
        found = project(kind.schema, old.observed.spec)
        return bool(kind.compare(fields, spec, found, old.external.last.owned).differences)

    def _collides(self, old: _Old, successor: External) -> bool:
        """Whether the two cannot exist at once."""
        kind, ref, new = self._kind, old.external.ref, successor.ref
        if ref is None or ref.environment != self._environment:
            return False
        name = new.key if new and successor.stands_for else self._name
        if name is not None and kind.fold(name) == kind.fold(ref.key or ""):
            return True
        is_declared = not {*self._desired.spec, *self._desired.unresolved}.isdisjoint(kind.unique_fields)
        if old.observed is None or not is_declared or self._desired.changing.intersection(kind.unique_fields):
            return False
        return not self._differs(old, set(kind.unique_fields) - self._desired.unresolved)

    def _successor(self, old: Sequence[_Old]) -> External:
        context, name = self._context, self._name
        fresh = replace(context.external.successor(context.runtime.new_id()), made_from=self._made_from)
        successor = succeeding(self._kind, replace(fresh, ref=ExternalRef(self._environment, name)), context.external)
        seed = [self._made_from, [name_of(each.external) for each in old]]
        if name and any(map(self._stands_for_name, old)) and (generated := generated_name(self._kind, name, seed)):
            # The suffix depends on the values, so it is not known before they are.
            ref = ExternalRef(self._environment, generated if self._is_known else None)
            return replace(successor, ref=ref, stands_for=name)
        return successor

    def _replacement(self, successor: External | None, in_the_way: Sequence[_Old]) -> Replacement:
        current = self._context.external
        new = (successor or current).ref
        named = f"a new resource, {new.key}," if new and new.key else "a new resource"
        if in_the_way:
            names = " and ".join(name_of(each.external) for each in in_the_way)
            first = f"deleted first{once_empty(self._kind)}, as two cannot exist at once"
            message = f"the old resource {names} is {first}, and a new one is then created"
        else:
            old = f"the old one, {name_of(current)}, is then {self._fate}"
            message = f"{named} is created, its dependants move to it, and {old}"
        return Replacement(message, successor, tuple(each.external.uid for each in in_the_way))

    def _going_back(self, old: _Old, *, made_from: str) -> Replacement:
        current, external = self._context.external, old.external
        successor = replace(
            external,
            ownership=without(external.ownership, Deleting),
            last=external.last.with_memo(EMPTIED, None),
            deletion_policy=current.deletion_policy,
            protected=current.protected,
            secret_paths=current.secret_paths,
            made_from=made_from,
        )
        message = f"it goes back to {name_of(external)}, which was kept"
        if may_exist(current, self._context.now):
            message += f", and {name_of(current)} is then {self._fate}"
        return Replacement(message, succeeding(self._kind, successor, current))

    def _with_create(self, plan: Plan, successor: External, replacement: Replacement) -> Plan:
        """Add the successor's create. It is checked now, so that no resource is given up for one that is refused."""
        context, current = self._context, self._context.external
        desired = with_generated_name(self._kind, successor, self._desired)
        context.external = successor
        try:
            ref = successor.ref or ExternalRef(self._environment, self._name)
            (create,) = observe_absent(context, self._kind, ref, desired, {}).plan().steps
        finally:
            context.external = current
        return replace(plan, steps=[replace(create, blocked=True)], replacement=replacement)
