"""The sandbox's whole server in this process, enforcing IAM, without a socket or a stack."""

import io
import itertools
import json
from functools import cache

from botocore.exceptions import ClientError

from tests.support.emulators import ministack
from tests.support.wire import new_session, over_http
from undrift_sandbox.server import build_gateway

_NUMBERS = itertools.count(500_000_000_000)
_CALLS = io.StringIO()


@cache
def _gateway():
    return build_gateway(ministack(), _CALLS, enforce_iam=True)


@cache
def _session():
    session = new_session()
    session.register("before-send", lambda request, **_: over_http(_gateway(), request))
    return session


def document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def allow(action, resource="*", **condition):
    return {"Effect": "Allow", "Action": action, "Resource": resource, "Condition": condition}


def deny(action, resource="*", **condition):
    return allow(action, resource, **condition) | {"Effect": "Deny"}


def trusting(principal, **condition):
    sort = "Service" if principal.endswith(".com") else "AWS"
    return {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {sort: principal}, "Condition": condition}


def refusal(method, **params):
    """The code of the call's error, if it has one."""
    try:
        method(**params)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return None


def last_call():
    return json.loads(_CALLS.getvalue().splitlines()[-1])


class Keys:
    def __init__(self, access_key):
        self.access_key = access_key

    def __call__(self, service, region="us-east-1"):
        return _session().create_client(service, region, aws_access_key_id=self.access_key, aws_secret_access_key="x")

    def assume(self, role, **options):
        reply = self("sts").assume_role(RoleArn=role, RoleSessionName="visit", **options)
        return Keys(reply["Credentials"]["AccessKeyId"])


class Account(Keys):
    """The administrator of an account that no other test has used."""

    def __init__(self):
        self.id = str(next(_NUMBERS))
        super().__init__(self.id)

    def role(self, *statements, trust=None, **options):
        iam, name = self("iam"), f"role-{next(_NUMBERS)}"
        trust = document(trust or trusting(self.id))
        role = iam.create_role(RoleName=name, Path="/team/", AssumeRolePolicyDocument=trust, **options)["Role"]
        if statements:
            iam.put_role_policy(RoleName=name, PolicyName="inline", PolicyDocument=document(*statements))
        return role["Arn"]

    def session(self, *statements, **options):
        return self.assume(self.role(*statements, **options))
