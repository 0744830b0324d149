"""CloudFormation's resource types, from the schemas in the pinned cfn-lint package.

The files are read as data, because importing cfn-lint takes seconds. The Lambda layer has a copy of the index, and of
the schemas of the enabled types alone.
"""

import importlib.util
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import TypeAlias

from undrift.model.values import Doc

# A path of CloudFormation's property names, in which `*` stands for each item of a list.
Pointer: TypeAlias = tuple[str, ...]
PACKAGE = "cfnlint"
# Within that package: for each region, the file name of each type's schema; and those files.
INDEXES, SCHEMAS = Path("data/schemas/providers"), Path("data/schemas/resources")
# Schemas reach the regions at different times. Where they differ, this region's is used.
MAIN_INDEX = "us-east-1.json"
_ACCOUNT_WIDE = ([("AccountId",)], [("AwsAccountId",)], [("RegistryId",)], [("AccountId",), ("Region",)])


@dataclass(frozen=True)
class ResourceType:
    name: str
    # It is empty where the layer lacks the type, which the deployment has then not enabled.
    schema: Doc

    @property
    def service(self) -> str:
        """As CloudFormation spells it, such as `Kinesis`."""
        return self.name.partition("::")[2].partition("::")[0]

    @property
    def handlers(self) -> Doc:
        return dict(self.schema.get("handlers", {}))

    @property
    def is_supported(self) -> bool:
        """Whether Cloud Control can create, read and delete it. Some types are CloudFormation's alone."""
        return {"create", "read", "delete"} <= self.handlers.keys()

    @cached_property
    def identifier(self) -> list[Pointer]:
        """The parts of the primary identifier, in order."""
        return self._pointers("primaryIdentifier")

    @property
    def is_account_wide(self) -> bool:
        """Whether an account has one at most, whose identifier is the account's id, with or without the region."""
        is_assigned = all(each in self.read_only for each in self.identifier)
        return is_assigned and self.identifier in _ACCOUNT_WIDE

    @cached_property
    def read_only(self) -> list[Pointer]:
        return self._pointers("readOnlyProperties")

    @cached_property
    def write_only(self) -> list[Pointer]:
        return self._pointers("writeOnlyProperties")

    @cached_property
    def create_only(self) -> list[Pointer]:
        if "update" not in self.handlers:
            return [(name,) for name in self.schema.get("properties", ())]
        return [*self._pointers("createOnlyProperties"), *self.identifier]

    @cached_property
    def transforms(self) -> dict[Pointer, str]:
        return {_pointer(text): expression for text, expression in self.schema.get("propertyTransform", {}).items()}

    @cached_property
    def tag_property(self) -> str:
        """The top-level property that has the resource's tags, if it has any."""
        named = _pointer(self.schema.get("tagging", {}).get("tagProperty", "/properties/Tags"))
        return named[0] if len(named) == 1 and named[0] in self.schema.get("properties", ()) else "Tags"

    def _pointers(self, keyword: str) -> list[Pointer]:
        return [_pointer(each) for each in self.schema.get(keyword, ())]


def _pointer(text: str) -> Pointer:
    return tuple(text.removeprefix("/properties/").split("/"))


@cache
def package_folder() -> Path | None:
    """None in the layer of a deployment that has enabled no type."""
    spec = importlib.util.find_spec(PACKAGE)
    return Path(spec.origin).parent if spec and spec.origin else None


@cache
def index() -> Mapping[str, str]:
    """The name of each of AWS's types, with the stem of its schema's file."""
    folder, found = package_folder(), dict[str, str]()
    paths = sorted((folder / INDEXES).glob("*-*.json")) if folder else []
    for path in sorted(paths, key=lambda each: each.name == MAIN_INDEX):
        found |= json.loads(path.read_bytes())
    return {name: found[name] for name in sorted(found) if name.startswith("AWS::")}


def types_matching(patterns: Iterable[str]) -> list[str]:
    return sorted({name for pattern in patterns for name in _matching(pattern)})


@cache
def _matching(pattern: str) -> tuple[str, ...]:
    return tuple(name for name in index() if fnmatchcase(name, pattern))


@cache
def resource_type(name: str) -> ResourceType:
    folder = package_folder()
    path = folder / SCHEMAS / f"{index()[name]}.json" if folder and name in index() else None
    return ResourceType(name, json.loads(path.read_bytes()) if path and path.exists() else {})
