"""`{{resolve:context:...}}`: the account, region, partition and namespace of a manifest's own resource."""

from collections.abc import Callable
from typing import TypeAlias

from undrift.manifest.annotations import ADOPTION_FIELDS, ANNOTATIONS, REGION
from undrift.model.environment import Environment
from undrift.model.problems import Invalid, Problem, suggestion
from undrift.model.templates import CONTEXT, substitute_all
from undrift.model.values import Doc

# Gives the environment of a namespace's resources.
EnvironmentOf: TypeAlias = Callable[[str], Environment]


def example_environment(_namespace: str) -> Environment:
    """For checking a manifest when no deployment is at hand."""
    return Environment("aws", "123456789012", "us-east-1")


def with_context(document: Doc, annotations: Doc, namespace: str, environment: Environment) -> tuple[Doc, Doc]:
    """The spec and the annotations, with the context's values. Raises Invalid."""
    values = vars(environment) | {"namespace": namespace, "region": annotations.get(REGION) or environment.region}

    def lookup(name: str) -> str:
        if name not in values:
            advice = suggestion(name, values) or f"; the choices are {', '.join(sorted(values))}"
            raise ValueError(f"the context has no {name}{advice}")
        return str(values[name])

    problems: list[Problem] = []
    spec = substitute_all(document.get("spec") or {}, CONTEXT, lookup, ("spec",), problems)
    if ADOPTION_FIELDS in annotations:
        at = (*ANNOTATIONS, ADOPTION_FIELDS)
        fields = substitute_all(annotations[ADOPTION_FIELDS], CONTEXT, lookup, at, problems)
        annotations = annotations | {ADOPTION_FIELDS: fields}
    if problems:
        raise Invalid(*problems)
    return spec, annotations
