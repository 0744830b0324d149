import gc
import os
from collections import Counter

import pytest

# The service models are millions of objects that live for ever, and each full collection goes through them all.
gc.set_threshold(50_000, 20, 100)
# For `--real-account` alone.
_USERS_ENVIRONMENT = dict(os.environ)
# Before anything imports botocore: no test may find the developer's credentials, or a way to real AWS.
for name in [name for name in os.environ if name.startswith(("AWS_", "UNDRIFT_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    # moto would load them again for each test that touches EC2.
    MOTO_EC2_LOAD_DEFAULT_AMIS="false",
)


def pytest_addoption(parser):
    parser.addoption("--kind", metavar="SERVICE.KIND", help="Run only this kind's tests, and those of the template.")
    parser.addoption(
        "--real-account", metavar="ID", help="Run the end-to-end tests in this AWS account. It costs money."
    )


def pytest_collection_modifyitems(config, items):
    if not (kind := config.getoption("--kind")):
        return
    from tests.examples import BY_KIND

    if kind not in BY_KIND:
        raise pytest.UsageError(f"{kind} has no example in tests/examples; these have: {', '.join(BY_KIND)}")
    names = {kind, *(make.__name__ for make in BY_KIND[kind])}

    def concerns_it(item):
        parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else ()
        return item.path.parent.name == "infra" or not names.isdisjoint(parameters)

    items[:] = filter(concerns_it, items)


def pytest_sessionfinish():
    """pytest and Python each end with full collections, which would take seconds. Only what is young needs one."""
    gc.collect(1)
    gc.freeze()


@pytest.fixture(scope="session")
def real_account(request):
    """Its id, with the environment that has its credentials, or None."""
    account = request.config.getoption("--real-account")
    return account and (account, _USERS_ENVIRONMENT)


def pytest_terminal_summary(terminalreporter):
    """Add up what tests have counted with `record_property`."""
    totals = Counter()
    for report in terminalreporter.stats.get("passed", ()):
        totals.update(dict(report.user_properties))
    for name, count in sorted(totals.items()):
        terminalreporter.write_line(f"{name}: {count}")


@pytest.fixture
def world():
    from tests.support.world import World

    with World() as made:
        yield made


@pytest.fixture
def ministack_world():
    """For what moto drops: several Lambda settings, and the versions of a state machine."""
    from tests.support.world import BEYOND_MOTO, World

    with World(on_ministack=("iam", *BEYOND_MOTO)) as made:
        yield made
