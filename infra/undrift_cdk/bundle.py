"""Builds the layer and the handlers' package from what is installed: no Docker, no network, no native code."""

import importlib.util
import marshal
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from undrift_cdk.layer_models import copy_model
from undrift_cdk.layer_schemas import schema_files

# Bytecode is good for one minor version alone, so the functions run on the Python that builds them.
RUNTIME = f"python{sys.version_info.major}.{sys.version_info.minor}"
# Lambda's own botocore lags, and both validation and calls depend on its models, so the layer carries one.
_PACKAGES = (
    "undrift",
    "aws_lambda_powertools",
    "botocore",
    "dateutil",
    "jmespath",
    "six",
    "typing_extensions",
    "urllib3",
)
# The command's own code, and a time zone database that botocore never asks for.
_LEFT_OUT = ("undrift/client/", "dateutil/zoneinfo/")
# Of Powertools, the handlers use the logger, the metrics and a type.
_UNUSED = ("event_handler", "utilities")
_USED = ("utilities/__init__.py", "utilities/jmespath_utils/", "utilities/typing/")


def build_layer(folder: Path, type_names: Sequence[str] = ()) -> Path:
    """`type_names` are the types that are enabled for Cloud Control."""
    packages = (*_PACKAGES, "jsonata") if type_names else _PACKAGES
    for source, relative in (each for package in packages for each in _files(package)):
        package, *rest = relative.parts
        if relative.as_posix().startswith(_LEFT_OUT):
            continue
        if package == "botocore" and rest[0] == "data":
            copy_model(source, folder / "python" / relative, rest[1:], has_types=bool(type_names))
        elif package != "aws_lambda_powertools" or rest[0] not in _UNUSED or "/".join(rest).startswith(_USED):
            _copy(source, folder / "python" / relative, f"/opt/python/{relative.as_posix()}")
    for relative, text in schema_files(type_names) if type_names else ():
        _write(text.encode(), folder / "python" / relative, f"/opt/python/{relative.as_posix()}")
    return _readable_by_all(folder)


def build_handlers(folder: Path) -> Path:
    for source, relative in _files("undrift_handlers"):
        _copy(source, folder / relative, f"/var/task/{relative.as_posix()}")
    return _readable_by_all(folder)


def _readable_by_all(folder: Path) -> Path:
    """Undo the umask. The CDK zips each file with its mode, and Lambda runs the code as a user who does not own it."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return folder


def _files(package: str) -> Iterator[tuple[Path, Path]]:
    """Each file of an installed package or module, with its path from the import root."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f'{package} is not installed; run pip install "undrift[cdk]"')
    origin = Path(spec.origin)
    top = origin.parent if spec.submodule_search_locations else origin
    for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
        if path.is_file() and "__pycache__" not in path.parts and path.suffix != ".pyi":
            yield path, path.relative_to(top.parent)


def _copy(source: Path, destination: Path, in_lambda: str) -> None:
    _write(source.read_bytes(), destination, in_lambda)


def _write(content: bytes, destination: Path, in_lambda: str) -> None:
    """Write a file, and add bytecode for Python source. Lambda's code is read-only, so it cannot cache bytecode."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_bytes(content)
    if destination.suffix == ".py":
        cached = destination.parent / "__pycache__" / f"{destination.stem}.{sys.implementation.cache_tag}.pyc"
        cached.parent.mkdir(exist_ok=True)
        cached.write_bytes(_bytecode(content, in_lambda))


@cache
def _bytecode(source: bytes, name: str) -> bytes:
    """Compile to PEP 552's unchecked bytecode, as a zip does not keep the times that the usual form is checked by."""
    code = compile(source, name, "exec", dont_inherit=True, optimize=0)
    return (
        importlib.util.MAGIC_NUMBER
        + (1).to_bytes(4, "little")
        + importlib.util.source_hash(source)
        + marshal.dumps(code)
    )
