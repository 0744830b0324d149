"""YAML 1.2's syntax and meanings, whichever parser reads a document, and files of absurd shapes."""

import pytest

from undrift_cli.main import run
from undrift_cli.manifests import documents, nodes, yaml12
from undrift_cli.manifests.documents import parse_documents


def values(text):
    return [each.value for each in parse_documents(text.encode())]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[no, on, y, 010, 0o10, 1:30, 1_000, +1, .5, .inf, =]",
            ["no", "on", "y", "010", "0o10", "1:30", "1_000", "+1", ".5", ".inf", "="],
        ),
        ("[True, NULL, 1e+16, 5.24288e+06, !!str 1, !!int '2', ! 3]", [True, None, 1e16, 5242880, "1", 2, 3]),
        ("[::/0, arn:aws:s3:::a, http://a/?b]", ["::/0", "arn:aws:s3:::a", "http://a/?b"]),
        ("[&any ::/0, *any]", ["::/0", "::/0"]),
        ("- &a:b 1\n- &c.d 2\n- *a:b\n- *c.d", [1, 2, 1, 2]),
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ('["\\ud83d\\ude80", "\\/"]', ["🚀", "/"]),
        (
            "a: &a {x: 1, y: 1}\nb: {<<: [*a, {x: 2, z: 2}], y: 3}",
            {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 3, "z": 2}},
        ),
        ("a: |\r\n  one\r\n  ---\r\n  # two\r\n", {"a": "one\n---\n# two\n"}),
        ("%YAML 1.2\n# note\n---\na: no\n...\n", {"a": "no"}),
        ("%TAG !e! tag:yaml.org,2002:\n---\na: !e!str 1\n", {"a": "1"}),
        ("---a: 1\n---b: 2", {"---a": 1, "---b": 2}),
    ],
)
def test_a_document_means_what_yaml_1_2_says(text, expected):
    assert values(text) == [expected]
    assert values(f"first: 1\n...\n{text}\n---\nlast: 1") == [{"first": 1}, expected, {"last": 1}]


def test_only_a_document_that_needs_it_goes_to_the_slow_parser_and_lines_stay_right(monkeypatch):
    slow, events_of = [], yaml12.events_of
    monkeypatch.setattr(yaml12, "events_of", lambda text, line: slow.append(text) or events_of(text, line))
    *read, fault = parse_documents(b"a: 1\n---\n---\n# note\n---\n\na: [::1]\n--- # note\na: 3\n---\na: *b\n")
    assert [each.line(("a",)) for each in read] == [1, 7, 9]
    assert (fault.line, str(fault)) == (11, "not valid YAML: found undefined alias 'b'")
    assert slow == ["---\n\na: [::1]\n"]


@pytest.mark.parametrize("filler", ["---\n", "# note\n", "\n", "--- # note\n...\n"])
def test_a_million_empty_lines_or_documents_reach_no_parser(monkeypatch, filler):
    parsed, parse_nodes = [], documents.parse_nodes
    monkeypatch.setattr(documents, "parse_nodes", lambda text, line: parsed.append(text) or parse_nodes(text, line))
    (document,) = parse_documents(f"{filler * (1_000_000 // filler.count(chr(10)))}---\na: 1\n".encode())
    assert (parsed, document.line(("a",))) == (["---\na: 1\n"], 1_000_002)


def test_a_file_that_ends_in_zero_bytes_is_not_taken_for_a_comment():
    (fault,) = parse_documents(b"# the rest was lost \0\0\0\n")
    assert "not valid YAML" in str(fault)


@pytest.mark.parametrize("opening", ["[", "{a: ", "- ", "? "])
def test_nesting_that_would_overflow_a_recursive_parser_is_refused(opening):
    (fault,) = parse_documents(f"items:\n  {opening * 200_000}".encode())
    assert (fault.line, str(fault)) == (2, "more than 30 levels deep")


def test_more_documents_than_could_be_manifests_are_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENTS", 1000)
    (fault,) = parse_documents(b"--- a\n" * 1001)
    assert (fault.line, str(fault)) == (1001, "more than 1,000 documents, the limit for one input; split it")


def test_a_list_of_more_values_than_manifests_could_have_is_refused(monkeypatch):
    monkeypatch.setattr(nodes, "MAX_EVENTS", 1000)
    (fault,) = parse_documents(f"items: [{'a,' * 1000}]".encode())
    assert "more than 1,000 keys, values and brackets" in str(fault)


def test_a_flood_of_problems_is_cut_short_and_counted(tmp_path, capsys):
    (file := tmp_path / "a.yaml").write_text("--- a\n" * 1500)
    assert run(["validate", "-f", str(file)]) == 1
    printed = capsys.readouterr().err.splitlines()
    assert printed[1000:] == ["... and 500 more", "error: 1500 problems in the manifests; nothing was written."]
