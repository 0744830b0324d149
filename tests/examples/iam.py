from tests.examples.example import TAGS, Example, found
from tests.support import manifests
from tests.support.manifests import policy, trust


def role(world):
    iam, named = world.aws("iam"), {"RoleName": "worker"}
    arns = [iam.create_policy(PolicyName=name, PolicyDocument=policy())["Policy"]["Arn"] for name in "abc"]

    def look():
        if not (reply := found(iam.get_role, **named)):
            return []
        attached = iam.list_attached_role_policies(**named)["AttachedPolicies"]
        inline = iam.list_role_policies(**named)["PolicyNames"]
        extras = {
            "Id": reply["Role"]["RoleId"],
            "PermissionsBoundary": reply["Role"].get("PermissionsBoundary", {}).get("PermissionsBoundaryArn"),
            "Policies": [each["PolicyArn"] for each in attached],
            "InlinePolicies": {n: iam.get_role_policy(**named, PolicyName=n)["PolicyDocument"] for n in inline},
        }
        return [reply["Role"] | extras]

    return Example(
        manifests.role("worker"),
        look,
        values={
            "tags": TAGS,
            "permissionsBoundary": arns[:2],
            "description": ["one", "two"],
            "maxSessionDuration": [7200],
            "assumeRolePolicyDocument": [trust("states")],
            "policies": [arns[:2], arns[1:]],
            "inlinePolicies": [{"a": policy()}, {"b": policy("s3:PutObject")}],
        },
        fixed={"name": "other", "path": "/team/"},
    )
