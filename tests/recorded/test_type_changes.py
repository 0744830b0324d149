"""CloudTrail's records of changes to types that have no native kind, against the stack's rules and the router."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest

from tests.recorded.product import EVERY_KIND
from tests.recorded.test_changes import CHANGES, FILE, event_of, kind_of, name_of
from tests.recorded.type_changes import model_of
from tests.support.data import public
from tests.support.event_rules import matches_a_rule
from tests.support.manifests import ACCOUNT
from undrift.config.names import ResourceNames
from undrift.drivers.cloud_control import api
from undrift.drivers.cloud_control.declaration import declare
from undrift.drivers.registry import KINDS
from undrift.model.environment import Environment
from undrift.triggers.aliases import touched_aliases
from undrift.triggers.break_glass import is_about

HUB = Environment("aws", ACCOUNT, "us-east-1")


@dataclass
class Case:
    name: str
    type_name: str
    identifier: str
    event: dict
    # What the resource's row would store, and what the router looks up.
    aliases: set
    lookups: set

    @property
    def resource(self):
        return self.type_name, self.identifier


def case_of(change):
    """The aliases come from the driver's own read of the labelled model."""
    kind, event = declare(change["types"][0], False), event_of(change)
    model = model_of(change["record"], kind.resource_type)
    identifier = "|".join(model[name] for (name,) in kind.resource_type.identifier)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "get_model", lambda *_: (identifier, model))
        observed = kind.read(SimpleNamespace(), identifier, {})
    aliases = kind.alias_claims(replace(HUB, region=event["region"]), observed, lambda _: True)
    return Case(name_of(change), kind.subtype, identifier, event, aliases, set(touched_aliases(event)))


@pytest.fixture(scope="module")
def cases():
    public(FILE)
    return [case_of(each) for each in CHANGES if kind_of(each) is None]


def rules_matching(case, kinds, types):
    policy = replace(EVERY_KIND, kinds=kinds, cloud_control_types=types)
    return sum(matches_a_rule(case.event, [rule.pattern]) for rule in ResourceNames(policy, HUB).hub_rules(KINDS))


@pytest.mark.parametrize("kinds", [["all"], ["sqs"]], ids=["beside every kind", "beside few kinds"])
def test_nearly_every_change_matches_a_rule_and_finds_its_resource(cases, kinds, record_property):
    """Only the event's own type is enabled, so that no other type's calls help."""
    matched = {each.name: rules_matching(each, kinds, [each.type_name]) for each in cases}
    assert [name for name, count in matched.items() if count > 1 and not name.startswith("apigateway ")] == []
    missed = [each.name for each in cases if not (matched[each.name] and each.aliases & each.lookups)]
    assert len(missed) <= 0.05 * len(cases), missed
    record_property(f"recorded events routed to a type's resource, with the kinds {kinds[0]}", len(cases) - len(missed))


def test_a_break_glass_change_pauses_its_resource_and_seldom_another(cases):
    found = [(case, row) for case in cases for row in cases if row.aliases & case.lookups]
    paused = [(case, row) for case, row in found if is_about(case.event, row.type_name, row.aliases)]
    assert [case.name for case, row in found if row is case] == [case.name for case, row in paused if row is case]
    others = {(case.name, row.type_name) for case, row in paused if row.resource != case.resource}
    assert others == {
        # These change both resources.
        ("apigateway DeleteRestApi", "AWS::ApiGateway::Method"),
        ("apigateway PutIntegration", "AWS::ApiGateway::RestApi"),
        ("apigateway PutIntegrationResponse", "AWS::ApiGateway::RestApi"),
        ("cognito-identity DeleteIdentityPool", "AWS::Cognito::IdentityPoolRoleAttachment"),
        # These name the other resource, and nothing shows that they leave it as it was.
        ("codeartifact UpdateRepository", "AWS::CodeArtifact::Repository"),
        ("cognito-identity SetIdentityPoolRoles", "AWS::Cognito::IdentityPool"),
        ("network-firewall AssociateFirewallPolicy", "AWS::NetworkFirewall::FirewallPolicy"),
    }


def test_a_name_in_another_parent_finds_no_row(cases):
    deleted, other = (
        next(each for each in cases if each.name == f"codeartifact {name}")
        for name in ("DeleteRepository", "AssociateExternalConnection")
    )
    assert deleted.identifier.rpartition("/")[2] == other.identifier.rpartition("/")[2]
    assert other.aliases.isdisjoint(deleted.lookups)


def test_an_event_wakes_few_rows_besides_its_own(cases):
    rows = {each.resource: each.aliases for each in cases}
    others = [sum(bool(aliases & case.lookups) for aliases in rows.values()) - 1 for case in cases]
    assert max(others) <= 3
