"""The secrets that a spec refers to: their values for AWS, and their references for everything that is kept."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field

from undrift.aws import Api, Clients, Place
from undrift.schema.dynamic import DYNAMIC, PARAMETER_STORE, SecretReference
from undrift.secret_store import NOT_FOUND, SecretNotFound, SecretProblem, json_object, leaves, redact
from undrift.values import Json, canonical, compact, map_strings


def watchers_of(store: str, name: str) -> str:
    """The target of an edge from each resource that uses a secret."""
    return f"#secret/{store}/{name.removeprefix('/')}"


@dataclass
class SecretValues:
    clients: Clients
    home: Place
    namespace: str
    # By reference, as it is written.
    _values: dict[str, str] = field(default_factory=dict, repr=False)
    # What AWS shows where a secret is or was, which may be an earlier value of it.
    _former: list[Json] = field(default_factory=list, repr=False)

    def named_in(self, value: Json) -> list[SecretReference]:
        return [
            SecretReference.parse(each, self.namespace) for each in dict.fromkeys(DYNAMIC.findall(canonical(value)))
        ]

    def fill(self, value: Json) -> Json:
        """Raises SecretProblem."""

        def filled(text: str) -> str:
            # Inside a JSON document a value must not end the string that it stands in.
            escape = "{{resolve:" in text and json_object(text) is not None
            return DYNAMIC.sub(lambda m: json.dumps(self._value(m[1]))[1:-1] if escape else self._value(m[1]), text)

        return map_strings(value, filled)

    def as_references(self, value: Json) -> Json:
        """The reverse of `fill`."""

        def emptied(text: str) -> str:
            for inside, secret in sorted(self._values.items(), key=lambda pair: -len(pair[1])):
                for spelling in dict.fromkeys((json.dumps(secret)[1:-1], secret) if secret else ()):
                    parts = DYNAMIC.split(text)
                    reference = f"{{{{resolve:{inside}}}}}"
                    text = "".join(
                        f"{{{{resolve:{p}}}}}" if i % 2 else p.replace(spelling, reference) for i, p in enumerate(parts)
                    )
            return text if DYNAMIC.search(text) else redact(text, self._former)

        return map_strings(value, emptied) if self._values or self._former else value

    def note_former(self, observed: Json, spec: Json, paths: Collection[str]) -> None:
        """What the spec has too is either no secret, or one that is known."""
        declared = set(leaves(spec)) if paths else set()
        found = (leaf for path in paths for leaf in leaves(_at(observed, path)))
        self._former += [leaf for leaf in found if leaf not in declared and json_object(leaf) is None]

    def hide(self, value: Json) -> Json:
        known = [*self._values.values(), *self._former]
        return map_strings(value, lambda text: redact(text, known)) if known else value

    def _value(self, inside: str) -> str:
        if inside not in self._values:
            reference = SecretReference.parse(inside, self.namespace)
            self._values[inside] = (self._parameter if reference.store == PARAMETER_STORE else self._secret)(reference)
        return self._values[inside]

    def _api(self, service: str, operation: str) -> Api:
        return Api(self.clients.get(service, self.home.region), self.home, frozenset([operation]), frozenset())

    def _parameter(self, reference: SecretReference) -> str:
        name, absent = (
            f"{reference.name}:{reference.version}".removesuffix(":"),
            ("ParameterNotFound", "ParameterVersionNotFound"),
        )
        reply = self._api("ssm", "GetParameter").find("GetParameter", absent, Name=name, WithDecryption=True)
        if reply is None:
            raise SecretNotFound(f"Parameter Store has no parameter {name}")
        return str(reply["Parameter"]["Value"])

    def _secret(self, reference: SecretReference) -> str:
        asked = compact({"SecretId": reference.name, "VersionStage": reference.stage, "VersionId": reference.version})
        reply = self._api("secretsmanager", "GetSecretValue").find("GetSecretValue", NOT_FOUND, **asked)
        if reply is None:
            raise SecretNotFound(f"Secrets Manager has no secret {reference.name}, or not in that version")
        text = reply.get("SecretString")
        value = (json_object(text) or {}).get(reference.key) if reference.key else text
        if value is None:
            raise SecretProblem(
                f"the secret {reference.name} has no {f'key {reference.key}' if reference.key else 'text'}"
            )
        return value if isinstance(value, str) else canonical(value)


def _at(value: Json, path: str) -> Json:
    """A key may have dots of its own."""
    for key, member in value.items() if isinstance(value, dict) else ():
        if path == key:
            return member
        if path.startswith(f"{key}.") and (found := _at(member, path.removeprefix(f"{key}."))) is not None:
            return found
    return None
