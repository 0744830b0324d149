"""SQS, as its API reference describes CreateQueue.

A queue's name cannot be used again for 60 seconds after it is deleted, so two queues of one name never share a
`CreatedTimestamp`. Nobody wants to wait for that here, so the timestamps are kept apart instead.
"""

import json
import threading

from undrift_sandbox.behaviours.exchange import Exchange
from undrift_sandbox.wire import Response


class Queues:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deletions: dict[tuple[str, str], int] = {}

    def __call__(self, exchange: Exchange) -> Response:
        call, response = exchange.call, exchange.forward()
        if not response.ok or call.protocol != "json":
            return response
        key = (call.region, str(call.params.get("QueueUrl")).rpartition("/")[2])
        with self._lock:
            if call.operation == "DeleteQueue":
                self._deletions[key] = self._deletions.get(key, 0) + 1
            predecessors = self._deletions.get(key, 0)
        if call.operation == "GetQueueAttributes" and predecessors:
            reply = json.loads(response.body)
            if created := reply.get("Attributes", {}).get("CreatedTimestamp"):
                reply["Attributes"]["CreatedTimestamp"] = str(int(float(created)) + predecessors)
            return response.with_json(reply)
        return response
