"""Internet gateways, NAT gateways and addresses, and the network that they make together."""

import random

import pytest

from tests.examples.ec2_routing import (
    ANYWHERE,
    NETWORK,
    address_of,
    gateway_of,
    nat_of,
    public_network,
    route,
    table_of,
)
from tests.examples.replacements import REPLACE
from tests.support.manifests import annotated, key_of, ref, subnet, vpc
from undrift.config.permissions import granted
from undrift.config.policy import DeploymentPolicy
from undrift.drivers.registry import KINDS
from undrift.manifest.reading import read_manifest
from undrift.model.problems import Invalid

NAT, ADDRESS, GATEWAY, PRIVATE = map(key_of, (nat_of(), address_of(), gateway_of(), table_of()))
REGIONAL = {"subnetRef": None, "allocationRef": None, "availabilityMode": "regional", "vpcRef": ref("main")}


@pytest.fixture
def ec2(world):
    return world.aws("ec2")


def states(ec2):
    return [each["State"] for each in ec2.describe_nat_gateways()["NatGateways"]]


def private_route(world):
    return next(each for each in world.status(PRIVATE)["routeStatuses"] if each["destinationCIDRBlock"] == ANYWHERE)


def assert_all_gone(world, ec2):
    assert world.user_desired.index() == []
    assert [each for each in ec2.describe_vpcs()["Vpcs"] if not each["IsDefault"]] == []
    assert ec2.describe_addresses()["Addresses"] == ec2.describe_internet_gateways()["InternetGateways"] == []


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_a_network_comes_up_in_any_order_and_goes_down_with_one_delete(world, ec2, seed):
    documents = random.Random(seed).sample(NETWORK, len(NETWORK)) if seed else NETWORK[::-1]
    keys = [world.apply(each) for each in documents] if seed % 2 else [world.push(each) for each in documents]
    world.run(120)
    assert {key: world.state(key) for key in keys} == dict.fromkeys(keys, "Ready")
    assert states(ec2) == ["available"]
    assert private_route(world)["natGatewayID"] == world.status(NAT)["natGatewayID"]
    assert [each["subnetID"] for each in world.status(PRIVATE)["associations"]] == [
        world.status(key_of(subnet("b")))["subnetID"]
    ]
    world.delete(*keys)
    world.run(300)
    assert_all_gone(world, ec2)


def test_a_nat_gateway_waits_for_an_internet_gateway_which_then_waits_for_it_to_go(world, ec2):
    world.apply(vpc(), subnet(), address_of(), nat_of())
    assert (world.state(NAT), states(ec2)) == ("Waiting: PrerequisiteMissing", [])
    assert "has no internet gateway attached" in world.condition(NAT)["message"]
    world.apply(gateway_of())
    world.run(70)
    world.assert_settled(NAT)
    world.delete(GATEWAY)
    assert (world.state(GATEWAY), world.writes()) == ("Recoverable: DeleteBlocked", [])
    world.delete(NAT)
    world.run(60)
    assert world.writes() == ["DeleteNatGateway", "DetachInternetGateway", "DeleteInternetGateway"]


class TestAFailedCreate:
    @pytest.fixture
    def taken(self, world, ec2):
        """The association of the address that the gateway is to have."""
        *_, self.subnet = public_network(ec2, "10.0.0.0/16")
        interface = ec2.create_network_interface(SubnetId=self.subnet)["NetworkInterface"]["NetworkInterfaceId"]
        address = world.status(world.apply(address_of()))["allocationID"]
        return ec2.associate_address(AllocationId=address, NetworkInterfaceId=interface)["AssociationId"]

    def test_is_terminal_with_its_reason_and_is_made_again_at_growing_intervals(self, world, ec2, taken):
        world.apply(nat_of(subnetRef=None, subnetID=self.subnet))
        assert world.state(NAT) == "Terminal: Resource.AlreadyAssociated"
        assert world.status(NAT)["failureMessage"] in world.condition(NAT)["message"]
        world.live(3)
        assert states(ec2) == ["failed"] * 2
        ec2.disassociate_address(AssociationId=taken)
        world.live(5)
        assert states(ec2) == ["failed", "failed", "available"]
        world.assert_settled(NAT)
        assert ("failureCode" in world.status(NAT), world.history(NAT, "drift")) == (False, [])

    def test_is_made_again_at_once_after_an_edit(self, world, ec2, taken):
        world.apply(nat_of(subnetRef=None, subnetID=self.subnet))
        world.apply(address_of("spare"), nat_of(subnetRef=None, subnetID=self.subnet, allocationRef=ref("spare")))
        world.assert_settled(NAT)

    def test_leaves_nothing_to_delete_and_an_address_in_use_stays(self, world, ec2, taken):
        world.apply(nat_of(subnetRef=None, subnetID=self.subnet))
        world.writes()
        world.delete(NAT, ADDRESS)
        assert (world.user_desired.index(), world.writes()) == ([ADDRESS], [])
        assert "still used by eni-" in world.condition(ADDRESS)["message"]
        ec2.disassociate_address(AssociationId=taken)
        world.fail("ReleaseAddress", "AuthFailure", times=1)
        world.run(60)
        assert (world.writes(), ec2.describe_addresses()["Addresses"]) == (["ReleaseAddress"] * 2, [])


@pytest.mark.long
def test_an_edit_moves_a_route_to_a_new_gateway_only_once_that_is_available(world, ec2):
    world.apply(*NETWORK, address_of("spare"))
    world.run(120)
    seen = []
    world.once("ReplaceRoute", lambda: seen.extend(states(ec2)))
    world.apply(nat_of("next", allocationRef=ref("spare")), table_of(routes=[route(natGatewayRef=ref("next"))]))
    assert seen == ["available"] * 2


@pytest.mark.long
def test_a_route_moves_to_a_replacement_only_once_that_is_available(world, ec2):
    world.apply(*NETWORK, address_of("spare"))
    world.run(120)
    seen = []
    world.once("ReplaceRoute", lambda: seen.extend(states(ec2)))
    world.apply(annotated(nat_of(allocationRef=ref("spare")), REPLACE))
    world.run(120)
    assert (seen, states(ec2)) == (["available"] * 2, ["deleted", "available"])
    assert private_route(world)["natGatewayID"] == world.status(NAT)["natGatewayID"]


@pytest.mark.long
def test_a_route_follows_a_nat_gateway_that_is_made_again(world, ec2):
    world.apply(*NETWORK)
    world.run(120)
    ec2.delete_nat_gateway(NatGatewayId=world.status(NAT)["natGatewayID"])
    world.live(3)
    assert states(ec2) == ["deleted", "available"]
    assert private_route(world)["natGatewayID"] == world.status(NAT)["natGatewayID"]
    world.assert_settled(PRIVATE)


@pytest.mark.long
def test_a_private_gateway_is_replaced_beside_the_old_one_and_a_route_blocks_its_delete(world, ec2):
    private = {"allocationRef": None, "connectivityType": "private"}
    world.apply(vpc(), subnet(), subnet("b", cidrBlock="10.0.2.0/24"), nat_of(**private))
    world.writes()
    world.apply(annotated(nat_of(**private, subnetRef=ref("b")), REPLACE))
    world.run(120)
    assert world.writes() == ["CreateNatGateway", "DeleteNatGateway"]
    status = world.status(NAT)
    table = ec2.create_route_table(VpcId=status["vpcID"])["RouteTable"]["RouteTableId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock=ANYWHERE, NatGatewayId=status["natGatewayID"])
    world.delete(NAT)
    assert (table in world.condition(NAT)["message"], world.writes()) == (True, [])


@pytest.mark.long
def test_a_gateway_whose_own_subnet_routes_through_it_comes_up_and_goes_down(world, ec2):
    nat = nat_of(allocationRef=None, connectivityType="private")
    documents = (
        vpc(),
        subnet(routeTableRefs=[ref("private")]),
        nat,
        table_of(routes=[route(natGatewayRef=ref("out"))]),
    )
    keys = [world.push(each) for each in documents]
    world.run(120)
    assert list(map(world.state, keys)) == ["Ready"] * 4
    world.delete(*keys)
    world.run(300)
    assert_all_gone(world, ec2)


def test_a_regional_gateway_needs_its_opt_in_and_keeps_its_zones(world, ec2):
    address = ec2.allocate_address(Domain="vpc")["AllocationId"]

    def in_zone(zone):
        return nat_of(**REGIONAL, availabilityZoneAddresses=[{"availabilityZone": zone, "allocationIDs": [address]}])

    world.redeploy(allow=[])
    world.apply(vpc(), gateway_of(), in_zone("us-east-1a"))
    assert "add ec2.regionalNATGateways to undrift:allow" in world.condition(NAT)["message"]
    world.redeploy(allow=["ec2.regionalNATGateways"])
    # A gateway that is pending need not list its addresses yet.
    world.amend(
        "DescribeNatGateways",
        lambda reply: [each.pop("NatGatewayAddresses") for each in reply["NatGateways"] if each["State"] == "pending"],
    )
    world.request_reconcile(NAT)
    world.deliver_requests()
    assert world.state(NAT) == "Waiting: pending"
    world.run()
    world.assert_settled(NAT)
    assert world.state(world.apply(in_zone("us-east-1b"))) == "Terminal: CreateOnlyFieldChanged"


def test_without_the_opt_in_the_new_kinds_get_rights_in_ec2_alone():
    kinds = [KINDS[f"ec2.{name}"] for name in ("ElasticIPAddress", "InternetGateway", "NATGateway", "RouteTable")]

    def others(policy):
        actions = {action for kind in kinds for each in granted(policy, kind) for action in each.actions}
        return {each for each in actions if not each.startswith("ec2:")}

    assert others(DeploymentPolicy()) == set()
    assert others(DeploymentPolicy(allow=["ec2.regionalNATGateways"])) == {"iam:CreateServiceLinkedRole"}


@pytest.mark.long
def test_an_internet_gateway_moves_to_another_vpc_with_its_route_table_and_is_detached(world):
    other = (vpc("other", cidrBlocks=["10.1.0.0/16"]), table_of("far", vpcRef=ref("other")))
    world.apply(vpc(), table_of("edge"), *other, gateway_of(routeTableRefs=[ref("edge")]))
    world.writes()
    world.apply(gateway_of(vpcRef=ref("other"), routeTableRefs=[ref("far")]))
    world.run(60)
    assert world.writes() == [
        *("DetachInternetGateway", "DisassociateRouteTable", "AttachInternetGateway", "AssociateRouteTable")
    ]
    world.apply(gateway_of(vpcRef=None))
    world.run(60)
    world.assert_settled(GATEWAY)
    assert "attachments" not in world.status(GATEWAY)


def test_an_address_that_is_declared_is_recovered_and_another_services_is_not_adopted(world, ec2):
    first = world.status(world.apply(address_of(address="203.0.113.7")))["allocationID"]
    world.now += 61
    ec2.release_address(AllocationId=first)
    world.run()
    assert (world.status(ADDRESS)["publicIP"], world.status(ADDRESS)["allocationID"] != first) == ("203.0.113.7", True)

    balancers = ec2.allocate_address(Domain="vpc")["AllocationId"]
    world.amend("DescribeAddresses", lambda reply: [each.update(ServiceManaged="alb") for each in reply["Addresses"]])
    adopting = {
        "services.k8s.aws/adoption-policy": "adopt",
        "services.k8s.aws/adoption-fields": f'{{"allocationID": "{balancers}"}}',
    }
    assert world.state(world.apply(annotated(address_of("theirs"), adopting))) == "Terminal: NotAllowed"


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (nat_of(subnetRef=None), "subnetID or subnetRef is required"),
        (nat_of(allocationRef=None), "allocationID or allocationRef is required"),
        (nat_of(connectivityType="private"), "is only for a public gateway"),
        (nat_of(availabilityMode="regional"), "is only for a zonal gateway"),
        (nat_of(**REGIONAL, connectivityType="private"), "must be public for a regional gateway"),
        (nat_of(**REGIONAL, availabilityZoneAddresses=[{"allocationIDs": ["a"]}]), "needs availabilityZone or"),
        (nat_of(availabilityZoneAddresses=[{"allocationIDs": ["a"]}]), "needs availabilityMode: regional"),
        (gateway_of(vpcRef=None, routeTables=["rtb-1"]), "vpc or vpcRef is required with routeTables"),
    ],
)
def test_a_mistake_is_named(document, words):
    with pytest.raises(Invalid, match=words):
        read_manifest(document, KINDS)


def test_an_association_id_from_a_read_just_after_a_write_is_read_again(world, ec2):
    """That read may show an earlier association of the same table, whose id no event will use."""
    world.apply(vpc(), table_of("one"), table_of("two"))
    first, second = (world.status(key_of(table_of(name)))["routeTableID"] for name in ("one", "two"))
    world.apply(gateway_of(routeTables=[first]))
    world.live(5)
    world.apply(gateway_of(routeTables=[second]))
    world.sent.clear()
    world.live(2)
    assert [each.operation for each in world.sent].count("DescribeInternetGateways") == 1
