"""`--help` and shell completion."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command

from tests.support.sandbox import UNDRIFT
from undrift.client.naming import kind_named
from undrift.drivers.registry import KINDS
from undrift_cli import completion
from undrift_cli.main import app, run

ROOT_COMMAND = get_command(app)


def paths(command=ROOT_COMMAND, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from paths(each, (*path, name))


def parse(words):
    """The path of the command that the real parser finds for these words. It raises on a usage error."""
    context, path = ROOT_COMMAND.make_context("undrift", list(words)), []
    while hasattr(context.command, "commands"):
        name, command, rest = context.command.resolve_command(context, [*context._protected_args, *context.args])
        context = command.make_context(name, rest, parent=context)
        path.append(name)
    return tuple(path)


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def shown(path):
        assert run([*path, "--help"]) == 0
        return capsys.readouterr().out

    return shown


def test_the_commands_are_grouped_by_task_with_apply_first_and_each_summary_is_whole(help_of):
    listing = help_of(()).partition("\nOptions:")[0].partition("\nChange resources:\n")[2]
    rows = [line.split(maxsplit=1) for line in listing.splitlines() if line.startswith("  ")]
    assert rows[0][0] == "apply"
    assert dict(rows) == {name: each.short_help for name, each in ROOT_COMMAND.commands.items()}
    headings = re.findall(r"^\S.*:$", listing, re.MULTILINE)
    assert 3 < len(headings) == len(set(headings))


@pytest.mark.parametrize("path", list(paths()), ids=" ".join)
def test_each_help_fits_80_columns_and_has_examples_that_the_parser_takes(help_of, path):
    text = help_of(path)
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"\w\.\.\.$", text, re.MULTILINE)
    examples = text.partition("\nExamples:\n")[2].splitlines()
    assert examples
    for line in examples:
        words = shlex.split(re.search(r"undrift ([^>)]*)", line)[1])
        if words[-1] == "--help":
            assert run(words) == 0
        else:
            assert parse(words)[: len(path)] == path


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("apply shop", "'-f'. An example is `undrift apply -f queue.yaml --wait`; see --help."),
        ("describe queue orders", "An example is `undrift describe function/orders`; see --help."),
        ("sandbox start", "An example is `undrift sandbox up`; see --help."),
        ("aply", "'deploy'? See --help."),
        ("get orders", "There is no kind orders; name one resource as KIND/NAME"),
    ],
)
def test_a_usage_error_shows_the_right_form(words, expected, capsys):
    assert run(words.split()) == 1
    assert expected in capsys.readouterr().err


def test_every_option_and_argument_is_described():
    def undescribed(command):
        yield from (f"{command.name} {each.name}" for each in command.params if not each.help)
        for each in getattr(command, "commands", {}).values():
            yield from undescribed(each)

    assert list(undescribed(ROOT_COMMAND)) == []


def test_help_loads_neither_the_sdk_nor_rich():
    script = "import sys; from undrift_cli.main import run; run(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert {"boto3", "botocore", "rich"}.isdisjoint(loaded)


@pytest.mark.parametrize("typed", ["", "sqs."])
def test_each_kind_is_offered_by_a_name_that_the_commands_take(typed):
    assert sorted(map(kind_named, completion.kinds(typed))) == sorted(KINDS)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("undrift ap", ["apply"]),
        ("undrift sandbox ", ["up", "env", "down"]),
        ("undrift apply --pr", ["--prune"]),
        ("undrift plan -o ", ["text", "json", "markdown"]),
        ("undrift -n shop get que", ["queue"]),
        ("undrift describe sqs.Q", ["sqs.Queue/"]),
        # With nothing offered, the shell offers files.
        ("undrift apply -f exam", []),
        ("undrift export --dir exam", []),
    ],
)
def test_the_shell_is_offered_commands_options_choices_and_kinds(line, expected, monkeypatch, capsys):
    monkeypatch.setenv("_UNDRIFT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", line)
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
    with pytest.raises(SystemExit, match="0"):
        run([])
    assert capsys.readouterr().out.split() == expected


def test_the_installed_script_completes_in_bash(tmp_path):
    script = """
        undrift --install-completion >&2 && source ~/.bashrc
        COMP_WORDS=(undrift roll) COMP_CWORD=1
        $(complete -p undrift | grep -o '_undrift[a-z_]*') undrift
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{UNDRIFT.parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True, timeout=60) == "rollback\n"
