"""The desired table, which users write. docs/reference/tables.md is its contract.

Any row can be read, however malformed.
"""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from undrift.manifest.annotations import protects
from undrift.manifest.context import EnvironmentOf
from undrift.manifest.kind import KindInfo
from undrift.manifest.reading import Manifest, annotations_of, check_size, identify, read_manifest
from undrift.model.ids import ResourceId, is_reserved, namespace_of
from undrift.model.problems import Invalid, Problem
from undrift.model.values import Doc, Json, canonical, digest, parse_json
from undrift.store import dynamo
from undrift.store.dynamo import ConditionFailed, Item, Write, decode, encode, text, values
from undrift.store.pauses import Pause

# The attributes that a writer who is limited to a namespace may scan.
INDEXED = ("id", "set", "setNamespaces")
# What decides whether a row is pruned, moved or rolled back, and what its delete does.
_DECISIVE = ("manifest", "delete", "set", "setNamespaces", "movedTo", "validate")


_REFRESH = "refresh-"


def refresh_token() -> str:
    """A value for `sync` that asks for a fresh status, and approves nothing."""
    return _REFRESH + uuid.uuid4().hex


class RowChanged(Exception):
    """The row is no longer what was read."""

    def __init__(self, item: Item) -> None:
        super().__init__("the row has changed since it was read")
        self.is_gone = not item


@dataclass(frozen=True)
class Row:
    item: Item

    @classmethod
    def of(cls, key: str, document: Doc, *, lenient: bool, **notes: str | None) -> Self:
        return cls(encode(id=key, manifest=canonical(document), validate="warn" if lenient else None, **notes))

    @property
    def key(self) -> str:
        return text(self.item, "id")

    @property
    def delete(self) -> bool:
        return self.item.get("delete") == {"BOOL": True}

    @property
    def sync(self) -> str:
        """A token that changes with each request to try again."""
        return text(self.item, "sync")

    @property
    def is_sync_by_user(self) -> bool:
        """Whether a person asked for the last sync, which then also approves the repairs that are disruptive."""
        return not self.sync.startswith(_REFRESH)

    @property
    def accept(self) -> str:
        """A token that changes with each request to accept the changes to undeclared settings."""
        return text(self.item, "accept")

    @property
    def accepted_by(self) -> str:
        return text(self.item, "acceptedBy")[:500]

    @property
    def author(self) -> str:
        """Who the writer says that it is."""
        return text(self.item, "author")[:500]

    @property
    def lenient(self) -> bool:
        """Whether unknown fields and values are let through."""
        return text(self.item, "validate") == "warn"

    @property
    def protected(self) -> bool:
        """Whether the manifest has `undrift/protect`, even if the manifest is otherwise invalid."""
        try:
            return protects(annotations_of(self.content))
        except Invalid:
            return False

    @property
    def set_name(self) -> str:
        return text(self.item, "set")

    @property
    def set_namespaces(self) -> set[str]:
        """The namespaces of the apply that last put the row in its set."""
        return {namespace_of(self.key), *filter(None, text(self.item, "setNamespaces").split(","))}

    def has(self, attributes: Mapping[str, str]) -> bool:
        return all(text(self.item, name) == value for name, value in attributes.items())

    def is_as(self, earlier: "Row") -> bool:
        """Whether the row still asks for what it did when it was read as `earlier`."""
        return all(self.item.get(name) == earlier.item.get(name) for name in _DECISIVE)

    @property
    def moved_to(self) -> str | None:
        """The row that may take this one's resource over."""
        return str(other) if (other := self._same_kind("movedTo")) else None

    @property
    def moved_from(self) -> ResourceId | None:
        return self._same_kind("movedFrom")

    def _same_kind(self, attribute: str) -> ResourceId | None:
        own, other = ResourceId.parse(self.key), ResourceId.parse(text(self.item, attribute))
        return other if own and other and other != own and other.kind == own.kind else None

    @property
    def recreate(self) -> bool:
        return self.item.get("recreate") == {"BOOL": True}

    @property
    def content(self) -> Json:
        """The manifest as JSON, or as it was stored if it cannot be parsed."""
        return self._parsed[0]

    @cached_property
    def version(self) -> str:
        flags = {name: decode(self.item[name]) for name in ("delete", "validate") if name in self.item}
        flags = {name: value for name, value in flags.items() if value not in (False, None)}
        return digest([self.content, flags] if flags else self.content)

    @cached_property
    def _parsed(self) -> tuple[Json, str | None]:
        if "manifest" not in self.item:
            return None, "the row has no manifest attribute"
        stored = decode(self.item["manifest"])
        if "S" not in self.item["manifest"]:
            return stored, None
        try:
            document = parse_json(stored.removeprefix("\ufeff"))
            check_size(document)
        except ValueError as error:
            return stored, f"the manifest is not valid JSON: {error}"
        except Invalid as invalid:
            return stored, str(invalid)
        return document, None

    def document(self, kinds: Mapping[str, KindInfo]) -> tuple[ResourceId, Doc]:
        """The manifest, once it is known to belong in this row. Raises Invalid."""
        resource = ResourceId.parse(self.key)
        if resource is None:
            raise Invalid(Problem(("id",), "must have the form <namespace>/<service>.<Kind>/<name>"))
        if set(self.item.get("delete", {})) - {"BOOL", "NULL"}:
            raise Invalid(Problem(("delete",), "must be of type BOOL"))
        document, fault = self._parsed
        if fault:
            raise Invalid(Problem((), fault))
        if (own := identify(document, kinds, resource.namespace)) != resource:
            raise Invalid(Problem(("id",), f"does not agree with the manifest, whose id is {own}"))
        return resource, document

    def manifest(self, kinds: Mapping[str, KindInfo], environment_of: EnvironmentOf) -> Manifest:
        resource, document = self.document(kinds)
        lenient = text(self.item, "validate") == "warn"
        return read_manifest(document, kinds, resource.namespace, lenient=lenient, environment_of=environment_of)


@dataclass(frozen=True)
class DesiredTable:
    client: Any
    name: str

    def locate(self, key: str) -> tuple[str, Item]:
        return self.name, encode(id=key)

    def get(self, keys: Iterable[str], *, consistent: bool = True) -> dict[str, Row]:
        items = dynamo.get_many(self.client, [self.locate(key) for key in keys], consistent=consistent)
        rows = (Row(item) for _, item in items)
        return {row.key: row for row in rows}

    def page(self, start: Item | None, limit: int) -> tuple[list[Row], Item | None]:
        items, following = dynamo.scan_page(self.client, self.name, start, limit)
        return [Row(item) for item in items if not is_reserved(text(item, "id"))], following

    def index(self) -> list[str]:
        """The key of every row."""
        return [row.key for row in self._scan(["id"])]

    def members(self, set_name: str) -> list[Row]:
        """The rows of a set, in every namespace, with only the attributes in INDEXED."""
        return [row for row in self._scan(INDEXED) if row.set_name == set_name]

    def set_names(self) -> set[str]:
        return {row.set_name for row in self._scan(INDEXED)} - {""}

    def _scan(self, attributes: Sequence[str]) -> list[Row]:
        pages = self.client.get_paginator("scan").paginate(
            TableName=self.name,
            ConsistentRead=True,
            Select="SPECIFIC_ATTRIBUTES",
            ProjectionExpression=", ".join(f"#{name}" for name in attributes),
            ExpressionAttributeNames={f"#{name}": name for name in attributes},
        )
        rows = (Row(item) for page in pages for item in page["Items"])
        return [row for row in rows if not is_reserved(row.key)]

    def put_pause(self, pause: Pause) -> None:
        self.client.put_item(TableName=self.name, Item=pause.item)

    def remove_pause(self, pause_id: str) -> None:
        self.client.delete_item(**self._key(pause_id))

    def put(self, row: Row, moved_from: Row | None = None, replacing: Row | None = None) -> None:
        """Store a manifest. This keeps a pending request to sync, and cancels a request to delete or move.

        With `moved_from`, that row hands its resource over in the same transaction. Raises RowChanged if that
        row, or the row `replacing`, has changed since it was read.
        """
        given = {name: value for name, value in row.item.items() if name != "id"}
        given |= encode(movedFrom=moved_from.key if moved_from else None)
        dropped = [name for name in ("delete", "validate", "author", "movedTo") if name not in given]
        update = self._update(row.key, given, dropped)
        update["UpdateExpression"] += " ADD generation :one"
        update["ExpressionAttributeValues"] |= values(one=1)
        writes = [self._if_as_read(replacing, update) if replacing else Write("Update", update)]
        if moved_from:
            writes.append(
                self._if_as_read(moved_from, self._update(moved_from.key, encode(movedTo=row.key), ["delete"]))
            )
        dynamo.write(self.client, writes)

    def mark(self, key: str, **attributes: str | bool) -> bool:
        """Set attributes on a row, and say whether there was one."""
        update = self._update(key, encode(**attributes)) | {"ConditionExpression": "attribute_exists(id)"}
        try:
            dynamo.write(self.client, [Write("Update", update)])
        except ConditionFailed:
            return False
        return True

    def ask_to_delete(self, row: Row, author: str, document: Doc | None = None) -> None:
        """`document` replaces the manifest. Raises RowChanged if the row has changed or gone since it was read."""
        given = encode(delete=True, author=author, manifest=canonical(document) if document else None)
        dynamo.write(self.client, [self._if_as_read(row, self._update(row.key, given, ["movedTo"]))])

    def remove_if_moved(self, key: str, to: str) -> Write:
        condition = {"ConditionExpression": "movedTo = :to", "ExpressionAttributeValues": values(to=to)}
        return Write("Delete", self._key(key) | condition, RowChanged)

    def _update(self, key: str, given: Item, dropped: Sequence[str] = ()) -> Doc:
        expression = "SET " + ", ".join(f"#{name} = :{name}" for name in given)
        if dropped:
            expression += " REMOVE " + ", ".join(f"#{name}" for name in dropped)
        return self._key(key) | {
            "UpdateExpression": expression,
            "ExpressionAttributeNames": {f"#{name}": name for name in (*given, *dropped)},
            "ExpressionAttributeValues": {f":{name}": value for name, value in given.items()},
        }

    def _if_as_read(self, row: Row, update: Doc) -> Write:
        tests = [
            f"#{name} = :was_{name}" if name in row.item else f"attribute_not_exists(#{name})" for name in _DECISIVE
        ]
        update["ConditionExpression"] = " AND ".join(["attribute_exists(id)", *tests])
        update["ExpressionAttributeNames"] |= {f"#{name}": name for name in _DECISIVE}
        update["ExpressionAttributeValues"] |= {
            f":was_{name}": row.item[name] for name in _DECISIVE if name in row.item
        }
        return Write("Update", update, RowChanged)

    def still_deleting(self, row: Row) -> Write:
        """A check that the row asks for deletion with the same manifest, and so with the same policy."""
        params = self._if_deleting(row.key)
        if "manifest" in row.item:
            params["ConditionExpression"] += " AND manifest = :manifest"
            params["ExpressionAttributeValues"][":manifest"] = row.item["manifest"]
        else:
            params["ConditionExpression"] += " AND attribute_not_exists(manifest)"
        return Write("ConditionCheck", params, RowChanged)

    def remove_if_deleting(self, key: str) -> Write:
        return Write("Delete", self._if_deleting(key), RowChanged)

    def _if_deleting(self, key: str) -> Doc:
        return {
            **self._key(key),
            "ConditionExpression": "#delete = :asked",
            "ExpressionAttributeNames": {"#delete": "delete"},
            "ExpressionAttributeValues": values(asked=True),
        }

    def _key(self, key: str) -> Doc:
        return {"TableName": self.name, "Key": encode(id=key)}
