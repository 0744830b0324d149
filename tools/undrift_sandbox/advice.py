"""What to tell a user whose shell and sandbox have come apart."""

from collections.abc import Mapping
from pathlib import Path

from undrift_sandbox.control import Sandbox


def about_the_shell(environment: Mapping[str, str]) -> str | None:
    """Advice for a shell that could not reach undrift, if a sandbox may be why."""
    default, endpoint = Sandbox.at(None), environment.get("AWS_ENDPOINT_URL")
    config_file = Path(environment.get("AWS_CONFIG_FILE", ""))
    sandbox = Sandbox(config_file.parent)
    if config_file != sandbox.config_file:
        if default.running and not endpoint:
            return 'To use the sandbox that is running, run `eval "$(undrift sandbox env)"` in this shell.'
        return None
    if not sandbox.running:
        return f"This shell points at a sandbox that has ended; run `{sandbox.command('up')}`, or open a new shell."
    if endpoint != sandbox.endpoint:
        return f"""The sandbox has a new address; run `eval "$({sandbox.command("env")})"` again."""
    return None
