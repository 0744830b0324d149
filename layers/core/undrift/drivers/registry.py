"""The kinds, by id. A kind's module is imported only when that kind is used, which keeps cold starts short."""

import importlib
import keyword
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from botocore import xform_name

from undrift.drivers.services import SERVICES
from undrift.manifest.kind import Service

if TYPE_CHECKING:
    from undrift.drivers.sdk.declaration import SdkKind
    from undrift.reconciler.driver import Kind


class Registry(Mapping[str, Any]):
    def __init__(self, services: Iterable[Service]) -> None:
        self._modules = {f"{each.label}.{name}": module_of(each, name) for each in services for name in each.kinds}
        self._loaded: dict[str, Any] = {}

    def __getitem__(self, kind_id: str) -> Any:
        if kind_id not in self._loaded:
            self._loaded[kind_id] = importlib.import_module(self._modules[kind_id]).KIND
        return self._loaded[kind_id]

    def __contains__(self, kind_id: object) -> bool:
        return kind_id in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


def module_of(service: Service, kind_name: str) -> str:
    """The name of a kind's module: `rds.DBInstance` is in `rds/db_instance.py`, and Lambda's kinds in `lambda_`."""
    folder = f"{service.label}_" if keyword.iskeyword(service.label) else service.label
    # A driver that is named for its only service has no folder for it.
    package = service.driver if service.driver.replace("_", "") == folder else f"{service.driver}.{folder}"
    return f"undrift.drivers.{package}.{xform_name(kind_name)}"


KINDS: Mapping[str, "Kind"] = Registry(SERVICES)
SDK_KINDS: Mapping[str, "SdkKind"] = Registry(each for each in SERVICES if each.driver == "sdk")
