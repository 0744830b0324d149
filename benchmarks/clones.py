"""A large fleet, made of copies of ten queues that have been reconciled for real, behind a read-only AWS on loopback.

The emulators take minutes to hold 10,000 resources, and slow down as they fill. Here a read takes the same time at any
size: the tables are dicts, and SQS's replies about a copy are the emulator's about the original, under the copy's name.
"""

import base64
import json
import re
import threading
import time
import zlib
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from botocore import xform_name

from tests.support.manifests import ACCOUNT, annotated, queue
from tests.support.world import World
from undrift.store.desired import Row

GROUP_SIZE = 10
# The name of each queue in a group begins with the group's.
_ORIGINAL, _GROUP = "group00000", re.compile(r"group\d{5}")
# DynamoDB's pages end at 1 MB, which is about this many keys.
_PAGE = 5000
_STACK = f"""<Stacks><member>
<StackName>Undrift</StackName><StackStatus>CREATE_COMPLETE</StackStatus>
<StackId>arn:aws:cloudformation:us-east-1:{ACCOUNT}:stack/Undrift/1</StackId><Outputs>
<member><OutputKey>DesiredTable</OutputKey><OutputValue>desired</OutputValue></member>
<member><OutputKey>StateTable</OutputKey><OutputValue>state</OutputValue></member>
</Outputs></member></Stacks>"""
_CLOUDFORMATION = {"DescribeStacks": _STACK, "ListStackResources": "<StackResourceSummaries/>"}


def group(name):
    """Nine queues that refer to a dead-letter queue. That refers to `shared`, as every other group's does."""
    redrive = {"deadLetterTargetArn": f"{{{{resolve:ref:queue/{name}-dead:arn}}}}", "maxReceiveCount": 3}
    return [
        queue(f"{name}-dead", tags={"alerts": "{{resolve:ref:queue/shared:arn}}"}),
        *(queue(f"{name}-{n}", delaySeconds="5", redrivePolicy=json.dumps(redrive)) for n in range(GROUP_SIZE - 1)),
    ]


def _live(world):
    """Each group has three repairs, an open drift and an open undeclared change. Ten more queues have no manifest."""

    def change(name, **attributes):
        sqs.set_queue_attributes(QueueUrl=sqs.get_queue_url(QueueName=name)["QueueUrl"], Attributes=attributes)

    sqs, world.now = world.aws("sqs"), time.time() - 3600
    *managed, observed = group(_ORIGINAL)
    world.apply(queue("shared"), *managed, observed)
    world.live(2)
    world.apply(annotated(observed, {"undrift/mode": "observe"}))
    for n in (0, 1, 2, GROUP_SIZE - 2):
        change(f"{_ORIGINAL}-{n}", DelaySeconds="9")
    change(f"{_ORIGINAL}-3", VisibilityTimeout="99")
    world.live(2)
    for n in range(GROUP_SIZE):
        sqs.create_queue(QueueName=f"unmanaged-{_ORIGINAL}-{n}", Attributes={"DelaySeconds": "5"}, tags={"team": "a"})


class Clones:
    def __init__(self, world):
        self._sqs, self._lock, self._sqs_reply = world.aws("sqs"), threading.Lock(), cache(self._ask_sqs)
        self._originals = {name: world.aws("dynamodb").scan(TableName=name)["Items"] for name in ("desired", "state")}
        self._unmanaged = self._sqs.list_queues(QueueNamePrefix="unmanaged")["QueueUrls"]

    def grow_to(self, size):
        self.groups = [f"group{n:05}" for n in range(size // GROUP_SIZE)]
        # By table, id and part; and the keys in the index, by lane.
        self._tables, self._lanes = {name: defaultdict(dict) for name in self._originals}, defaultdict(list)
        for name in self.groups:
            rows = [_copy(each, {_ORIGINAL: name}) for each in self._originals["desired"]]
            pairs = zip(self._originals["desired"], rows, strict=True)
            renames = {_ORIGINAL: name} | {Row(old).version: Row(new).version for old, new in pairs}
            for table, items in (("desired", rows), ("state", [_copy(e, renames) for e in self._originals["state"]])):
                for item in items:
                    self._tables[table][item["id"]["S"]][item.get("part", {}).get("S")] = item
        for item in (item for parts in self._tables["state"].values() for item in parts.values() if "lane" in item):
            self._lanes[item["lane"]["S"]].append({name: item[name] for name in ("id", "part", "lane", "due")})

    def manifests(self):
        return [json.loads(parts[None]["manifest"]["S"]) for parts in self._tables["desired"].values()]

    def answer(self, operation, asked):
        match operation:
            case "GetItem":
                return next(({"Item": item} for item in self._get(asked["TableName"], [asked["Key"]])), {})
            case "BatchGetItem":
                tables = asked["RequestItems"].items()
                return {"Responses": {table: self._get(table, each["Keys"]) for table, each in tables}}
            case "Scan":
                return _page([{"id": {"S": key}} for key in self._tables[asked["TableName"]]], asked)
            case "Query":
                return _page(self._query(asked["ExpressionAttributeValues"]), asked)
            case "ListQueues":
                start = int(asked.get("NextToken", 0))
                end = start + asked["MaxResults"] // GROUP_SIZE
                urls = [url.replace(_ORIGINAL, name) for name in self.groups[start:end] for url in self._unmanaged]
                return {"QueueUrls": urls} | ({"NextToken": str(end)} if end < len(self.groups) else {})
        text = json.dumps(asked)
        name = next(iter(_GROUP.findall(text)), _ORIGINAL)
        return json.loads(self._sqs_reply(operation, text.replace(name, _ORIGINAL)).replace(_ORIGINAL, name))

    def _get(self, table, keys):
        found = (self._tables[table].get(key["id"]["S"], {}).get(key.get("part", {}).get("S")) for key in keys)
        return list(filter(None, found))

    def _query(self, values):
        if ":lane" in values:
            since = float(values[":since"]["N"])
            return [each for each in self._lanes[values[":lane"]["S"]] if float(each["due"]["N"]) >= since]
        parts, prefix = self._tables["state"].get(values[":id"]["S"], {}), values.get(":prefix", {}).get("S", "")
        return [parts[part] for part in sorted(parts) if part.startswith(prefix)]

    def _ask_sqs(self, operation, text):
        assert operation.startswith(("Get", "List")), operation
        with self._lock:
            reply = getattr(self._sqs, xform_name(operation))(**json.loads(text))
        return json.dumps({name: value for name, value in reply.items() if name != "ResponseMetadata"})


def _copy(item, renames):
    def renamed(text):
        for old, new in renames.items():
            text = text.replace(old, new)
        return text

    def attribute(tag, value):
        if tag == "B":
            return base64.b64encode(zlib.compress(renamed(zlib.decompress(value).decode()).encode())).decode()
        return renamed(value) if tag == "S" else value

    return {name: {tag: attribute(tag, value) for tag, value in each.items()} for name, each in item.items()}


def _page(items, asked):
    start = int(asked.get("ExclusiveStartKey", {}).get("id", {}).get("S", 0))
    end = start + _PAGE
    return {"Items": items[start:end]} | ({"LastEvaluatedKey": {"id": {"S": str(end)}}} if end < len(items) else {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if target := self.headers["X-Amz-Target"]:
            reply = json.dumps(self.server.clones.answer(target.partition(".")[2], json.loads(body))).encode()
        else:
            (action,) = parse_qs(body)["Action"]
            reply = f"<Response><{action}Result>{_CLOUDFORMATION[action]}</{action}Result></Response>".encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


@contextmanager
def running_clones():
    """Gives the clones and their endpoint."""
    with World() as world, ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        _live(world)
        server.clones = Clones(world)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.clones, f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
