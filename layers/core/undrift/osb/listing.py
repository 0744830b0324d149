"""What a broker's row gives its instances: how to reach the broker, and what it offers."""

from dataclasses import dataclass
from typing import Self

from undrift.osb.catalog import Plan
from undrift.osb.transport import Server
from undrift.values import Doc


@dataclass(frozen=True)
class Listing:
    server: Server
    # `basic` or `bearer`, with the name of the secret that has the credentials. Empty for neither.
    auth: dict[str, str]
    plans: list[Plan]

    @classmethod
    def load(cls, data: Doc) -> Self:
        return cls(Server(**data["server"]), data["auth"], [Plan(**each) for each in data["plans"]])
