"""Finding the physical resource behind a row, and settling whether the row owns it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from undrift.aws.api import Api
from undrift.drivers.sdk.adoption import id_tags, note_owned, take_on
from undrift.drivers.sdk.declaration import Refused, SdkKind
from undrift.drivers.sdk.errors import note_failed_create
from undrift.drivers.sdk.identity import Assigned, Named
from undrift.drivers.sdk.phases import BeingCreated, BeingDeleted, CreateFailed, ScheduledForDeletion
from undrift.drivers.sdk.reading import inherited_secret_paths
from undrift.drivers.sdk.replaceable import why_not_replaced, with_generated_name
from undrift.drivers.sdk.series import latest_of_another
from undrift.manifest.annotations import ADOPTION_FIELDS, REGION
from undrift.manifest.reading import Manifest
from undrift.model.observed import Gone, Observed
from undrift.model.operations import Verb
from undrift.model.outcome import NotReady, Stop, Terminal, Waiting, cannot_change
from undrift.model.ownership import Observing, Released, includes, without
from undrift.model.state import Creation, ExternalRef
from undrift.model.status import ALREADY_EXISTS, OWNERSHIP_LOST
from undrift.model.tags import ID_TAG, OWNER_TAG, TAGS
from undrift.model.values import Doc
from undrift.reconciler.claims import (
    CONFLICT_RECHECK,
    claim_of,
    claim_writes,
    claimed_by,
    copy_id,
    doubt_new_conflict,
    forgotten_id,
    other_owner,
    take_claim,
)
from undrift.reconciler.consistency import NOT_SHOWN_YET
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Desired
from undrift.reconciler.ownership import is_owned, needs_recreate
from undrift.reconciler.references import withdraw_outputs
from undrift.reconciler.replacement import REPLACING
from undrift.reconciler.resolution import with_present_values
from undrift.reconciler.secrets import note_secret_paths


@dataclass(frozen=True)
class Located:
    """The resource to work on; or, if nothing was observed, the name under which to create it."""

    ref: ExternalRef
    observed: Observed | None
    mismatches: Sequence[NotReady] = ()


class _NotOwned(Exception):
    """A resource with this name or id exists, and is someone else's."""

    def __init__(self, key: str, *, carries_id: bool) -> None:
        super().__init__(key)
        self.key, self.carries_id = key, carries_id


class Locator:
    def __init__(self, context: ReconcileContext, kind: SdkKind) -> None:
        self._context, self._kind = context, kind
        # The natural key (see `ExistingMatch`). It is set once `locate` has searched for an existing match.
        self.natural_key: Doc = {}
        # The status of a resource whose create has failed. It is shown for as long as AWS describes the remains.
        self._remains: Doc = {}
        # This manifest's resource, if `locate` has found it deleted and still within its recovery window.
        self.recoverable: Observed | None = None

    def locate(self, manifest: Manifest, desired: Desired) -> Located:
        """Find and read the resource that the manifest names.

        Raises Stop if the resource is someone else's, has no name yet, or cannot be read reliably.
        """
        context, external, self.recoverable = self._context, self._context.external, None
        wanted = self._named_by(manifest, desired) or (None if external.is_released else external.ref)
        if wanted is None and context.dry_run and not (manifest.policy.adoption or manifest.policy.observe):
            # The plan shows what is declared, although the name waits for a reference.
            return Located(ExternalRef(context.environment_of(manifest), None), None)
        if wanted is None:
            # The name waits for a reference, and resolving that reference has already noted the reason.
            raise Stop
        if (
            external.ref
            and not self._same(external.ref, wanted)
            and (kept := self._keep_or_forget(external.ref, wanted))
        ):
            return kept
        context.update(ownership=without(context.external.ownership, Released))
        ref = context.external.ref or wanted
        try:
            observed = self._read(ref) or self._search(ref, manifest, desired)
        except _NotOwned as other:
            self._note_absent()
            raise Stop(self.conflict(replace(ref, key=other.key), carries_id=other.carries_id)) from None
        if observed is None:
            external = context.external
            if not (self._kind.taggable or external.creation_id or context.consistency.is_new(external.creation)):
                context.update(handle={})
            self._note_absent()
        elif isinstance(observed.phase, BeingDeleted):
            context.note(fields=(context.stored.status if context.stored else {}) | observed.status)
            raise Stop(Waiting(observed.phase.state, "AWS is deleting it"))
        return Located(context.external.ref or ref, observed)

    def is_named_by(self, manifest: Manifest) -> bool:
        spec = with_present_values(self._context, manifest.spec)
        unresolved = frozenset(manifest.spec.keys() - spec.keys())
        known, wanted = self._context.external.ref, self._named_by(manifest, Desired(spec, unresolved))
        return known is not None and wanted is not None and self._same(known, wanted)

    def read_if_owned(self, ref: ExternalRef) -> Observed | None:
        try:
            return self._read(ref, to_delete=True)
        except _NotOwned:
            return None

    def taken_key(self, ref: ExternalRef, desired: Desired) -> str | None:
        """The name or id of a resource that a create would run into. This changes nothing in the row's state."""
        context, kind, api = self._context, self._kind, self._context.api(ref)
        if kind.existing_match and desired.is_known(kind.create_fields):
            found = kind.existing_match.find(api, kind.existing_match.natural_key(api, desired.spec))
            return found or self._latest_of_another(api, desired, has_current=True)
        if not ref.key or other_owner(context, claim_of(context, ref)):
            return ref.key
        try:
            observed = kind.read(api, ref.key, {})
        except Refused:
            return ref.key
        return ref.key if observed and not isinstance(observed.phase, Gone) else None

    def _named_by(self, manifest: Manifest, desired: Desired) -> ExternalRef | None:
        kind, policy, environment = self._kind, manifest.policy, self._context.environment_of(manifest)
        if elsewhere := set(policy.where) - {environment.account, manifest.region or self._context.runtime.hub.region}:
            message = (
                f"{ADOPTION_FIELDS} names a resource in {' and '.join(sorted(elsewhere))}, where this manifest is not"
            )
            raise Stop(Terminal("NotFound", message))
        if kind.series and policy.key and policy.key == kind.series.name_of(policy.key):
            # The row stays with the version that was the latest when it first looked.
            known, unnumbered = self._context.external.ref, ExternalRef(environment, None)
            if known and known.environment == environment and kind.series.name_of(known.key or "") == policy.key:
                return known
            return replace(unnumbered, key=kind.series.latest(self._context.api(unnumbered), policy.key))
        if policy.key or isinstance(kind.identity, Assigned):
            return ExternalRef(environment, policy.key)
        if kind.has_composite_name and desired.unresolved.intersection(kind.create_only):
            # The unresolved field may be an optional part of the name, so the name is not known yet.
            return None
        key = kind.identity.key(with_generated_name(kind, self._context.external, desired).spec)
        return ExternalRef(environment, key) if key else None

    def _latest_of_another(self, api: Api, desired: Desired, *, has_current: bool) -> str | None:
        series = self._kind.series
        return latest_of_another(self._context, series, api, desired.spec, has_current=has_current) if series else None

    def _retiring_keys(self, ref: ExternalRef) -> list[str | None]:
        refs = (each.ref for each in self._context.state.retiring)
        return [each.key for each in refs if each and each.environment == ref.environment]

    def _same(self, known: ExternalRef, wanted: ExternalRef) -> bool:
        if known.environment != wanted.environment:
            return False
        return wanted.key is None or self._kind.fold(wanted.key) == self._kind.fold(known.key or "")

    def _keep_or_forget(self, known: ExternalRef, wanted: ExternalRef) -> Located | None:
        """Handle a manifest that names a different resource from the one that the row remembers.

        While the row owns the old resource, the change is refused. Otherwise the row forgets it, and None is returned.
        """
        context, kind, external = self._context, self._kind, self._context.external
        is_observing = includes(external.ownership, Observing)
        if external.is_released and not is_observing:
            context.external, context.state.retiring = external.successor(context.runtime.new_id()), []
            return None
        if is_observing or (observed := self.read_if_owned(known)) is None:
            external = context.external
            context.external = replace(external.successor(external.uid), missing=needs_recreate(kind, external))
            context.commit(*claim_writes(context, external))
            return None
        ref = context.external.ref or known
        if known.environment != wanted.environment:
            return Located(ref, observed, [cannot_change(f"{REGION} ({known.environment.region})")])
        if kind.assigns_id and context.external.adopted:
            raise Stop(cannot_change(f"{ADOPTION_FIELDS} ({known.key})"))
        if kind.has_composite_name:
            # The other fields describe another resource, so only a replacement may go on from here.
            mismatch, why_not = cannot_change(f"its name ({known.key})"), why_not_replaced(context, kind)
            if why_not and not context.state.retiring:
                raise Stop(mismatch, why_not)
            return Located(ref, observed, [mismatch])
        # A name that is one field is among the create-only fields, which the planner reports.
        return Located(ref, observed)

    def _read(self, ref: ExternalRef, *, to_delete: bool = False, found_by_tag: bool = False) -> Observed | None:
        """Read the resource, settle its ownership, and close any open create.

        Returns None if there is no resource. Raises _NotOwned, or Stop while a read cannot be trusted.
        """
        context, kind, api = self._context, self._kind, self._context.api(ref)
        before, consistency = context.external, context.consistency
        key = ref.key or self._result_of_create(api)
        observed = self._describe(api, key, to_delete=to_delete) if key else None
        if key is None or observed is None:
            has_token = isinstance(kind.identity, Assigned) and kind.identity.token is not None
            if consistency.may_not_show_yet(
                before.creation, named=not kind.assigns_id, has_token=has_token, to_delete=to_delete
            ):
                raise Stop(NOT_SHOWN_YET)
            return None
        if isinstance(observed.phase, Gone):
            self._note_gone(observed, to_delete=to_delete)
            return None
        observed = self._with_known_creation_id(api, key, observed)
        if consistency.may_show_deleted_one(before, observed, taggable=kind.taggable):
            raise Stop(NOT_SHOWN_YET)
        if not ref.key and consistency.may_show_older_one(before.creation, observed, taggable=kind.taggable):
            raise Stop(NOT_SHOWN_YET)
        owned = is_owned(kind, before, observed) and (before.creation is not None or not found_by_tag)
        if not owned and consistency.tags_are_hidden(before.creation, observed, taggable=kind.taggable):
            raise Stop(NOT_SHOWN_YET)
        may_take_on = not (to_delete or consistency.is_new(before.creation))
        if not (owned or (may_take_on and take_on(context, kind, key, observed, found_by_tag=found_by_tag))):
            raise self._not_owned(key, observed)
        if before.claim is None or (before.ref and before.ref.key != key):
            try:
                take_claim(context, replace(ref, key=key))
            except Stop:
                context.external = replace(before, creation=context.external.creation)
                raise
        if owned:
            self._confirm_ownership(observed)
        return observed

    def _note_gone(self, observed: Observed, *, to_delete: bool) -> None:
        context = self._context
        if isinstance(observed.phase, ScheduledForDeletion):
            if context.consistency.may_predate_restore(context.external.creation):
                raise Stop(NOT_SHOWN_YET)
            if not to_delete and self._was_this_manifests(observed):
                self.recoverable = observed
        context.update(creation=None)
        if isinstance(observed.phase, CreateFailed) and not to_delete:
            self._remains = observed.status
            note_failed_create(context, observed.phase)

    def _was_this_manifests(self, deleted: Observed) -> bool:
        """A row that is deleted and applied again has a new uid, so only the id tag ties it to its last resource."""
        external, tags = self._context.external, deleted.spec.get(TAGS, {})
        if external.existed:
            return is_owned(self._kind, external, deleted)
        return OWNER_TAG in tags and tags.get(ID_TAG) in id_tags(self._context)

    def _describe(self, api: Api, key: str, *, to_delete: bool) -> Observed | None:
        try:
            return self._kind.read(api, key, self._context.external.handle)
        except Refused as refusal:
            if to_delete:
                return None
            raise Stop(Terminal(refusal.reason, str(refusal), recheck=CONFLICT_RECHECK)) from None

    def _with_known_creation_id(self, api: Api, key: str, observed: Observed) -> Observed:
        """Give a resource that has lost its ownership tag the stored creation id, if it has had that id before."""
        identity, known = self._kind.identity, self._context.external.creation_id
        if known is None or known == observed.creation_id or OWNER_TAG in observed.spec.get(TAGS, {}):
            return observed
        is_same = isinstance(identity, Named) and identity.had_creation_id and identity.had_creation_id(api, key, known)
        return replace(observed, creation_id=known) if is_same else observed

    def _result_of_create(self, api: Api) -> str | None:
        """The id that AWS gave to the result of a create whose reply was lost."""
        external, identity = self._context.external, self._kind.identity
        if external.creation is None or not isinstance(identity, Assigned):
            return None
        natural_key = external.creation.natural_key
        if identity.existing_match and (made_since := identity.existing_match.made_since):
            claims = {key: self._kind.claim(api.environment, key) for key in made_since(api, natural_key)}
            return next((key for key, claim in claims.items() if not other_owner(self._context, claim)), None)
        tagged = next(iter(identity.tagged(api, OWNER_TAG, external.uid, natural_key)), None)
        return tagged or (identity.existing_match.find(api, natural_key) if identity.existing_match else None)

    def _not_owned(self, key: str, observed: Observed) -> Stop | _NotOwned:
        context, consistency = self._context, self._context.consistency
        carries_id = observed.spec.get(TAGS, {}).get(ID_TAG) in id_tags(context)
        if consistency.tags_may_lag(context.external.creation, observed, carries_id=carries_id):
            return Stop(NOT_SHOWN_YET)
        if not (consistency.is_new(context.external.creation) or consistency.create_may_land(context.external)):
            context.update(creation=None)
        return _NotOwned(key, carries_id=carries_id)

    def _confirm_ownership(self, observed: Observed) -> None:
        context, kind, creation, seen = self._context, self._kind, self._context.external.creation, None
        if creation and context.consistency.is_new(creation):
            creation_id = None if kind.taggable else observed.creation_id
            seen = Creation(
                creation.at, accepted=True, seen=True, creation_id=creation_id, natural_key=creation.natural_key
            )
        context.update(creation=seen)
        if not isinstance(observed.phase, BeingCreated):
            context.update(last=context.external.last.with_operation(Verb.CREATE, None))
        note_owned(context, observed)
        is_unmarked = (
            (kind.assigns_id and not kind.is_found_by_tag) or context.external.stands_for or context.state.copied_id
        )
        if is_unmarked and context.retiring is None and (ref := context.external.ref) and ref.key:
            if kind.is_snapshot and context.state.copied_id != ref.key:
                # A snapshot never changes, so it holds the secrets that its original has at this first read.
                note_secret_paths(
                    context, inherited_secret_paths(context.state_table, context.runtime.kinds, kind, ref, observed)
                )
            copy_id(context, ref.key)
        if creation and not (creation.accepted or kind.taggable):
            # Without tags, only the stored state tells this resource from a replacement that someone else makes.
            context.commit()

    def _search(self, ref: ExternalRef, manifest: Manifest, desired: Desired) -> Observed | None:
        """Before a create with an assigned id, find the existing resource that the call would return or duplicate."""
        context, kind, identity = self._context, self._kind, self._kind.identity
        is_given = manifest.policy.key and manifest.policy.never_creates
        if not isinstance(identity, Assigned) or is_given or not desired.is_known(kind.create_fields):
            return None
        if identity.existing_match and manifest.partial:
            return None
        api, lost = context.api(ref), None if kind.is_found_by_tag else forgotten_id(context)
        if lost and (observed := self._read(replace(ref, key=lost.resource), found_by_tag=True)):
            return observed
        if identity.existing_match:
            self.natural_key = identity.existing_match.natural_key(api, desired.spec)
            key = identity.existing_match.find(api, self.natural_key)
            if (key := key or self._latest_of_another(api, desired, has_current=False)) not in (None, ref.key):
                # The row's last create, if there was one, did not make this resource.
                context.update(creation=None)
                return self._read(replace(ref, key=key))
        keys = [key for value in id_tags(context) for key in identity.tagged(api, ID_TAG, value, self.natural_key)]
        keys = [key for key in keys if key not in (ref.key, *self._retiring_keys(ref))]
        # A resource that has just moved to another row still has its old tag.
        keys = [key for key in keys if not other_owner(context, kind.claim(ref.environment, key))]
        if len(keys) > 1:
            message = f"{' and '.join(sorted(keys))} carry the tag {ID_TAG} of this manifest"
            advice = f"adopt the right one with {ADOPTION_FIELDS}, or remove that tag from the others"
            doubt_new_conflict(context)
            raise Stop(Terminal(ALREADY_EXISTS, f"{message}; {advice}", recheck=CONFLICT_RECHECK))
        return self._read(replace(ref, key=keys[0]), found_by_tag=True) if keys else None

    def _note_absent(self) -> None:
        self._context.note(fields=self._remains)
        withdraw_outputs(self._context)

    def conflict(self, ref: ExternalRef, *, carries_id: bool = False) -> NotReady:
        """What to report of a resource that stands where the row would create its own."""
        context, external = self._context, self._context.external
        if ref.key in self._retiring_keys(ref) or context.consistency.may_show_retired(context.state):
            return Waiting(REPLACING, f"the old resource {ref.key} is still in the way", 60)
        doubt_new_conflict(context)
        if owner := other_owner(context, claim_of(context, ref)):
            return claimed_by(owner, ref)
        if external.existed and self._kind.taggable and external.ref and external.ref.key == ref.key:
            message = (
                f"{ref.key} has lost its ownership tag, or was replaced by a resource that undrift did not create; "
                f"if it is the same one, tag it {OWNER_TAG}={external.uid}"
            )
            return Terminal(OWNERSHIP_LOST, message)
        if carries_id:
            message = (
                f"{ref.key} carries this manifest's tag {ID_TAG}, but undrift has no record of owning it, so it is "
                "left alone and no second one is made; if it was retained or the state table was lost, run "
                "`undrift recover` or adopt it, and otherwise remove that tag"
            )
        else:
            message = (
                f"{ref.key} already exists and does not belong to this manifest, so it is left alone; "
                "use another name or adopt it, or after a loss of the state table run `undrift recover`"
            )
        return Terminal(ALREADY_EXISTS, message, recheck=CONFLICT_RECHECK)
