"""Checks, a repair and the cold start, beside OpenTofu and Cloud Custodian, on one emulator."""

import sys
import sysconfig
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import fleet
from benchmarks.emulator import running_emulator
from benchmarks.layered import COLD_START, Layered, isolated
from benchmarks.measuring import medians, show, timed
from benchmarks.rivals import Custodian, Tofu
from tests.support.manifests import ACCOUNT

CHECKS = {"lambda.Function": 1, "sqs.Queue": 2, "sfn.StateMachine": 2, "s3.Bucket": 3}
BOTO3 = "import boto3; boto3.client('dynamodb'), boto3.client('lambda')"
# Taking the interpreter down is no part of a cold start.
_EXIT = "\nimport os; os._exit(0)"
REPAIRS, COLD_STARTS = 5, 101


def run(options):
    with tempfile.TemporaryDirectory() as scratch, running_emulator() as emulator:
        folder = Path(scratch)
        undrift = Layered(emulator, folder / "layer")
        undrift.apply(fleet.manifests("ours"))
        tofu = options.tofu and Tofu(emulator, options.tofu.resolve(), folder / "tofu")
        custodian = options.custodian and Custodian(emulator, options.custodian.resolve(), folder / "c7n")
        for name in (name for name, peer in (("--tofu", tofu), ("--custodian", custodian)) if not peer):
            print(f"  {name} is not given, so that peer is left out")
        _checks(emulator, undrift, tofu, custodian)
        _repairs(emulator, undrift, tofu, custodian)
        _cold_starts(undrift, custodian)


def _count(calls):
    """Calls to managed services, to undrift's own tables, and to its wait loop and event bus."""
    tables = sum(each.service == "dynamodb" for each in calls)
    others = sum(each.operation in ("PutEvents", "StartExecution") for each in calls)
    return len(calls) - tables - others, tables, others


def drift_event(name):
    record = {"eventName": "UpdateFunctionConfiguration20150331v2", "eventSource": "lambda.amazonaws.com"}
    record |= {"requestParameters": {"functionName": name}, "eventID": "1", "userIdentity": {"arn": "someone"}}
    head = {"source": "aws.lambda", "detail-type": "AWS API Call via CloudTrail", "account": ACCOUNT}
    return {**head, "region": "us-east-1", "detail": record}


def _checks(emulator, undrift, tofu, custodian):
    def counted(check, *arguments):
        emulator.take_calls()
        check(*arguments)
        return _count(emulator.take_calls())

    for (kind, target), type_ in zip(CHECKS.items(), Tofu.TYPES, strict=True):
        service, tables, _ = counted(undrift.reconcile, {"id": f"default/{kind}/ours-0", "cause": "a check"})
        show(f"check {kind}: undrift's service calls", service, target)
        show(f"check {kind}: undrift's DynamoDB calls", tables, 3)
        if tofu:
            emulator.take_calls()
            tofu.run("plan", "-refresh-only", f"-target={type_}.it[0]")
            # Without those for the role that it depends on.
            show(f"check {kind}: OpenTofu's", sum(each.service != "iam" for each in emulator.take_calls()))
    if custodian:
        show("check lambda.Function: Custodian's", counted(custodian.on_event, drift_event("ours-0"))[0])


def _repairs(emulator, undrift, tofu, custodian):
    lambda_ = emulator.aws("lambda")

    def by_undrift(name):
        cost = undrift.reconcile(drift_event(name))
        # moto ends an update at once, and says so in its reply, so no wait loop is needed.
        calls = list(emulator.calls)
        assert undrift.is_ready(f"default/lambda.Function/{name}")
        emulator.calls = calls
        return cost

    def measured(prefix, repair):
        runs = []
        for number in range(REPAIRS):
            lambda_.update_function_configuration(FunctionName=(name := f"{prefix}-{number}"), Timeout=900)
            emulator.take_calls()
            runs.append((*repair(name), *_count(emulator.take_calls())))
            assert lambda_.get_function_configuration(FunctionName=name)["Timeout"] == fleet.TIMEOUT
        return [median(each) for each in zip(*runs, strict=True)]

    seconds, memory, service, tables, others = measured("ours", by_undrift)
    show("repair: undrift's service calls, with the read that verifies", service, 5)
    show("repair: undrift's calls to its own tables, wait loop and event bus", tables + others, 9)
    show("repair: undrift's seconds until verified, cold", seconds)
    show("repair: undrift's peak MiB", memory, 70)
    rivals = {
        "OpenTofu": tofu and ("tofu", lambda _: tofu.run("apply", "-auto-approve")),
        "OpenTofu -target": tofu
        and ("tofu", lambda name: tofu.run("apply", "-auto-approve", f"-target={Tofu.TYPES[0]}.it[{name[5:]}]")),
        "Custodian": custodian and ("ours", lambda name: custodian.on_event(drift_event(name))),
    }
    for name, rival in ((name, each) for name, each in rivals.items() if each):
        theirs, memory, service, *_ = measured(*rival)
        for what, value in (("service calls", service), ("seconds", theirs), ("peak MiB", memory)):
            show(f"repair: {name}: {what}", value)
        if name == "OpenTofu":
            show("repair: undrift's time until verified over OpenTofu's", seconds / theirs, 0.06)


def _cold_starts(undrift, custodian):
    # So that boto3 has its bytecode too.
    timed([sys.executable, "-c", BOTO3], env=undrift.environment)
    commands = {
        "undrift": isolated(undrift.path, COLD_START + _EXIT),
        "boto3": isolated(sysconfig.get_path("purelib"), BOTO3 + _EXIT),
    }
    commands |= {"Custodian": [custodian.python, "-I", "-c", Custodian.COLD_START + _EXIT]} if custodian else {}
    found = medians(commands, COLD_STARTS, env=undrift.environment)
    for name, seconds in found.items():
        show(f"cold start: {name}, ms", round(seconds * 1000))
    for name, target in (("boto3", 1.05), ("Custodian", 1)):
        if name in found:
            show(f"cold start: undrift over {name}", found["undrift"] / found[name], target)
