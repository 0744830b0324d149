from tests.support.data import ROOT
from undrift.drivers.registry import KINDS
from undrift_cli.render.reference import reference_pages


def test_the_reference_is_current():
    written = {each.name: each.read_text(encoding="utf-8") for each in (ROOT / "docs/reference/fields").iterdir()}
    is_current = written == reference_pages()
    assert is_current, "docs/reference/fields is stale: run `make reference`, and commit it"


def test_each_kind_has_its_fields_with_what_is_declared_of_them():
    sections = {
        each.partition("\n")[0]: each for page in reference_pages().values() for each in page.split("\n## ")[1:]
    }
    assert sections.keys() == KINDS.keys()
    for expected in (
        "Adoption key: `name`.",
        "| `name` | text | required; fixed |",
        "| `role` | text | required; `roleRef` → iam.Role |",
        "| `memorySize` | integer | removed: `128` |",
        "- `environment`: `variables` {text}",
        "UpdateFunctionCode",
    ):
        assert expected in sections["lambda.Function"]
