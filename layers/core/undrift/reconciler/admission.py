"""Admission: checking a manifest, and each step, against what the deployment's settings allow."""

import re
from dataclasses import replace

from undrift.config.policy import iam_arn
from undrift.manifest.reading import Manifest
from undrift.model.environment import Environment
from undrift.model.ids import namespace_of
from undrift.model.outcome import NotReady, Stop, Waiting, not_allowed
from undrift.model.state import ResourceState
from undrift.reconciler.claims import other_owner
from undrift.reconciler.context import ReconcileContext
from undrift.reconciler.driver import Step, Use
from undrift.reconciler.references import awaiting, link_to
from undrift.reconciler.resolution import EDGE_SECONDS

# For this long, a resource that undrift does not know is waited for, as the same apply may be about to create it.
_GRACE_SECONDS = 30


def admit(context: ReconcileContext, manifest: Manifest) -> Manifest:
    """The manifest with what the deployment imposes on it. Raises Stop if the deployment refuses it."""
    policy, hub = context.runtime.policy, context.runtime.hub
    if refusals := [not_allowed(str(each)) for each in policy.refusals(manifest, hub)]:
        raise Stop(*refusals)
    if policy.read_only or manifest.policy.observe:
        return replace(manifest, policy=replace(manifest.policy, observe=True))
    return replace(manifest, spec=manifest.spec | policy.imposed(manifest, hub))


def require_deletable(context: ReconcileContext) -> None:
    """Raises Stop if the deployment's settings would keep a delete from finishing."""
    policy, kind = context.runtime.policy, context.known_kind
    advice = "or apply it with the deletion policy retain and delete that"
    if policy.read_only:
        raise Stop(not_allowed(f"this deployment deletes nothing; unset undrift:readOnly, {advice}"))
    if kind and (why := policy.why_disabled(kind)):
        raise Stop(not_allowed(f"{why}, {advice}"))
    if kind and context.external.ref:
        context.require_account(context.external.ref)


def refusal_of(context: ReconcileContext, step: Step) -> NotReady | None:
    """Why a step may not start: it would pass a role, or add a part to a resource, that is someone else's."""
    if context.manifest is None or context.policy.observe:
        return None
    policy, ref = context.runtime.policy, context.external.ref
    environment = ref.environment if ref else context.environment_of(context.manifest)
    for use in sorted(step.uses, key=lambda each: each[:2]):
        is_listed = (
            policy.may_pass(_role_arn(use, environment), environment)
            if use.privilege.is_role
            else policy.may_adopt(context.namespace)
        )
        if not (is_listed or _is_managed(context, use, environment)):
            return _refusal(context, use, environment)
    return None


def _refusal(context: ReconcileContext, use: Use, environment: Environment) -> NotReady:
    noun = use.privilege.noun
    context.state.refused_since = since = context.state.refused_since or context.now
    if context.runtime.policy.enables(use.kind) and not context.dry_run:
        context.need_time(EDGE_SECONDS)
        link_to(context, awaiting(_claim(context, use, environment)))
        state = _state_of_owner(context, use, environment)
        is_on_its_way = state is not None and not (state.outputs.values or state.outputs.stuck)
        if is_on_its_way or context.now < since + _GRACE_SECONDS:
            message = f"waiting for a manifest to create the {noun} {use.name}"
            return Waiting("ReferenceNotFound", message, ceiling=30 if is_on_its_way else 5)
    advice = "name one that it does manage, or list the namespace in undrift:adoptNamespaces"
    advice = "list it in undrift:passRoles" if use.privilege.is_role else advice
    return not_allowed(f"undrift does not manage the {noun} {use.name} for this namespace; {advice}")


def _claim(context: ReconcileContext, use: Use, environment: Environment) -> str:
    name, _, region = use.name.partition(" in ")
    account = ""
    if found := re.match(r"arn:[^:]*:[^:]*:([^:]*):([^:]*):", name):
        # A resource of the same name in another account or region is another resource.
        region, account = found.groups()
    environment = replace(environment, region=region or environment.region, account=account or environment.account)
    return context.runtime.kinds[use.kind].claim(environment, use.privilege.key(name))


def _state_of_owner(context: ReconcileContext, use: Use, environment: Environment) -> ResourceState | None:
    """The state of the row that has claimed the resource, if this namespace may refer to that row."""
    owner = other_owner(context, _claim(context, use, environment))
    if not (owner and context.runtime.policy.may_refer(context.namespace, namespace_of(owner))):
        return None
    return context.states_of([owner]).get(owner)


def _is_managed(context: ReconcileContext, use: Use, environment: Environment) -> bool:
    """Whether a row of this namespace, or of one to which it may refer, owns the resource."""
    is_role = use.privilege.is_role
    policy = context.runtime.policy
    # A type that Cloud Control reaches takes the same claim as its native kind. None of those types is a role.
    may_have_owner = policy.enables(use.kind) or (bool(policy.cloud_control_types) and not is_role)
    state = _state_of_owner(context, use, environment) if may_have_owner else None
    # Any namespace may observe any resource, so observing must not give the right to use it.
    if state is None or state.current.is_foreign:
        return False
    if known := state.outputs.values.get("arn"):
        return known == use.name or not (is_role and use.name.startswith("arn:"))
    # In a preview, the resource may have no ARN yet, because the same plan creates it.
    return bool(context.dry_run) and (
        not is_role or _role_arn(use, environment).split(":")[4:5] == [environment.account]
    )


def _role_arn(use: Use, environment: Environment) -> str:
    """A few services take a role by its name."""
    return iam_arn(environment.partition, environment.account, "role", use.name)
