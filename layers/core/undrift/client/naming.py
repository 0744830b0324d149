"""`KIND` and `KIND/NAME` as people type them."""

from collections.abc import Callable, Collection, Iterable

from undrift.client.errors import NotFound, UserError
from undrift.drivers.registry import KINDS
from undrift.manifest.kind import KindInfo
from undrift.model.ids import CLUSTER, NAMESPACE, ResourceId, is_reserved, namespace_of
from undrift.model.kind_names import kinds_named, nearest_kind
from undrift.model.problems import Invalid

# The kind whose spec names one of AWS's types.
TYPED_KIND = "cloudcontrol.Resource"
OTHER_TYPES = f"A {TYPED_KIND} can have most of AWS's other types, such as AWS::Kinesis::Stream."


def checked_namespace(namespace: str) -> str:
    if not NAMESPACE.fullmatch(namespace):
        raise UserError(f"{namespace} is not a namespace; use up to 63 lower-case letters, digits and hyphens.")
    return namespace


def kind_named(word: str, kinds: Collection[str] = KINDS) -> str:
    """A kind's id, from its id or short name, in upper or lower case, singular or plural. No kind is imported."""
    if "::" in word:
        raise UserError(f"{word} is a type, not a kind; name a resource of any type as resource/NAME.")
    matches = kinds_named(word, kinds)
    if len(matches) > 1:
        raise UserError(f"{word} could be {' or '.join(matches)}; say which.")
    if matches:
        return matches[0]
    # A row may be of a kind that this release lacks, and the user must still be able to name it.
    if ResourceId.parse(f"default/{word}/any"):
        return word
    advice = nearest_kind(word, kinds) or (
        f"; name one resource as KIND/NAME, such as function/orders. The kinds are {', '.join(kinds)}. {OTHER_TYPES}"
    )
    raise UserError(f"There is no kind {word}{advice}")


def kind_or_type(word: str | None) -> tuple[str | None, KindInfo | None]:
    """A kind's id and, if the word is a type such as AWS::Kinesis::Stream, the declaration of that type."""
    if not (word and "::" in word):
        return kind_named(word) if word else None, None
    try:
        return TYPED_KIND, KINDS[TYPED_KIND].for_spec({"type": word})
    except Invalid as invalid:
        message = invalid.problems[0].message
        raise UserError(message if message.endswith("?") else f"{message}.") from None


def is_cluster_scoped(kind_id: str | None) -> bool:
    return kind_id is not None and kind_id in KINDS and KINDS[kind_id].cluster_scoped


def names_one(target: str) -> bool:
    """Whether a `KIND[/NAME]` names one resource, and not a kind."""
    return "/" in target or target.startswith("id:")


def key_named(target: str, namespace: str) -> str:
    """The key for `KIND/NAME` or for `id:ID`. The second form can name a row whose id is malformed."""
    if target.startswith("id:") and target[3:] and not is_reserved(target):
        return target[3:]
    kind, _, name = target.partition("/")
    if not name or is_reserved(name):
        raise UserError(f"Name a resource as KIND/NAME, such as function/orders, not {target}.")
    namespace, kind = checked_namespace(namespace), kind_named(kind)
    return str(ResourceId(CLUSTER if is_cluster_scoped(kind) else namespace, kind, name))


def label(key: str) -> str:
    """How a resource is shown, which is also a way to name it."""
    resource = ResourceId.parse(key)
    return f"{resource.kind}/{resource.name}" if resource else f"id:{key}"


def labels(keys: Iterable[str]) -> Callable[[str], str]:
    """How to show the resources of one command: with their namespaces, if there is more than one."""
    return str if len({namespace_of(key) for key in keys} - {CLUSTER}) > 1 else label


def not_found(key: str) -> NotFound:
    resource = ResourceId.parse(key)
    where = f" in the namespace {resource.namespace}" if resource and resource.namespace != CLUSTER else ""
    return NotFound(f"There is no {label(key)}{where}; `undrift get -A` lists what there is.")
