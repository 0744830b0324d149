"""Warnings about references that will lead nowhere once an apply has been carried out."""

from collections.abc import Iterator, Sequence

from undrift.aws.parallel import parallel_map
from undrift.client.changes.removals import Removal
from undrift.client.changes.stored import Store, Stored
from undrift.model.problems import suggestion

# Each suggestion compares a name with all the others. When more targets are missing, a typing error is not the cause.
_MOST_SUGGESTIONS = 20


def reference_warnings(stored: Stored, stores: Sequence[Store], removals: Sequence[Removal]) -> Iterator[str]:
    given = {each.key for each in stores}
    going = {each.key: "is being pruned" for each in removals}
    going |= {each.source.key: f"is being moved to {each.key}" for each in stores if each.source}
    suggestions: dict[str, str] = {}
    for store in stores:
        for target in sorted(store.manifest.kind.targets(store.manifest.id, store.manifest.spec) - given):
            if target in going:
                yield f"{store.key} refers to {target}, which {going[target]}"
            elif target not in stored.keys:
                if target not in suggestions and len(suggestions) < _MOST_SUGGESTIONS:
                    suggestions[target] = _nearest(target, (given | stored.keys) - going.keys())
                nearest = suggestions.get(target, "")
                yield f"{store.key} refers to {target}, which is neither in the input nor stored{nearest}"
    deployment = stored.deployment
    edges = parallel_map(deployment.state_table.dependants, going, deployment.workers)
    for target, dependants in zip(going, edges, strict=True):
        for each in dependants:
            if each.holds and each.key not in given and each.key not in going:
                yield f"{each.key}, which is not in the input, refers to {target}, which {going[target]}"


def _nearest(target: str, keys: set[str]) -> str:
    """Suggest a similar name of the same kind in the same namespace, or else the same name in another namespace."""
    prefix, _, name = target.rpartition("/")
    near = suggestion(name, [key.removeprefix(f"{prefix}/") for key in keys if key.startswith(f"{prefix}/")])
    return near or suggestion(target, [key for key in keys if key.partition("/")[2] == target.partition("/")[2]])
