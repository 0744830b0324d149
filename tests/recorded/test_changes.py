"""CloudTrail's records of changes to resources of many types, against the stack's event patterns and the router."""

import json

import pytest

from tests.recorded.notes import noted
from tests.recorded.product import EVERY_KIND
from tests.support.data import cases_from, json_lines, public
from tests.support.event_rules import matches_a_rule
from tests.support.manifests import ACCOUNT
from tests.support.pipeline import SETTINGS
from undrift.config.names import ResourceNames
from undrift.drivers.registry import KINDS, SDK_KINDS
from undrift.model.environment import Environment
from undrift.triggers.routing import attribution, describe_event, touched_claims, touched_secrets

FILE = "cloudtrail-changes.jsonl"
CHANGES = json_lines(FILE)
PATTERNS = [
    rule.pattern for rule in ResourceNames(EVERY_KIND, Environment("aws", ACCOUNT, "us-east-1")).hub_rules(KINDS)
]
OTHER_TYPES, CLAIMS = noted("other_types"), noted("claims")


def source_of(change):
    return change["record"]["eventSource"].removesuffix(".amazonaws.com")


def name_of(change):
    return f"{source_of(change)} {change['record']['eventName']}"


def kind_of(change):
    """The kind of the resource that was changed, or None if undrift has no such kind."""
    for kind in SDK_KINDS.values():
        is_its_service = source_of(change) in (kind.service.prefix, *kind.service.other_sources)
        for type_ in change["types"]:
            is_named_like_it = is_its_service and type_.lower().endswith(f"::{kind.name.lower()}")
            if OTHER_TYPES.get(type_, is_named_like_it and kind.id) == kind.id:
                return kind
    return None


def event_of(change):
    head = {"source": f"aws.{source_of(change)}", "detail-type": "AWS API Call via CloudTrail", "account": ACCOUNT}
    return {**head, "region": change["record"]["awsRegion"], "detail": change["record"]}


def route(event):
    """The event's claims. All else that the router takes from an event is run too."""
    assert attribution(event)["eventName"] in describe_event(event)
    touched_secrets(event)
    return touched_claims(event, KINDS, SETTINGS.own_role)


def changes(*, supported):
    chosen = [each for each in CHANGES if (kind_of(each) is not None) == supported]
    return cases_from(FILE, [pytest.param(each, id=name_of(each)) for each in chosen])


@pytest.mark.parametrize("change", changes(supported=True))
def test_a_change_to_a_supported_kind_matches_a_rule_and_gives_its_resources_claim(change, record_property):
    kind, event = kind_of(change), event_of(change)
    assert matches_a_rule(event, PATTERNS)
    claims, place = route(event), f"{ACCOUNT}/{'global' if kind.service.is_global else event['region']}"
    if name_of(change) in CLAIMS:
        assert claims == [f"{place}/{each}" for each in CLAIMS[name_of(change)]]
    else:
        (claim,) = claims
        key = claim.removeprefix(f"{place}/{kind.id}/").removeprefix("~")
        assert key.lower() in json.dumps(change["record"]["requestParameters"]).lower()
    record_property("recorded events routed to their resource", 1)


@pytest.mark.parametrize("change", changes(supported=False))
def test_a_change_to_anything_else_gives_no_claim(change, record_property):
    assert route(event_of(change)) == []
    record_property("recorded events that give no claim", 1)


def test_every_listed_claim_is_checked():
    public(FILE)
    assert CLAIMS.keys() <= {name_of(each) for each in CHANGES if kind_of(each)}
