"""The deployed stack, as the CLI reaches it, and what to tell a user when it cannot."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from botocore import exceptions

from undrift.aws import Clients, shared_session
from undrift.tables.desired import DesiredTable
from undrift.tables.snapshot import Snapshot, read_snapshots
from undrift.tables.state import NewerFormat, StateTable
from undrift_cli import CliError

_NO_SIGN_IN = (
    exceptions.CredentialRetrievalError,
    exceptions.PartialCredentialsError,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)
_BAD_CREDENTIALS = (
    "Expired",
    "InvalidClientTokenId",
    "InvalidSignature",
    "SignatureDoesNotMatch",
    "UnrecognizedClient",
)


@dataclass(frozen=True)
class Deployment:
    desired: DesiredTable
    state: StateTable

    @classmethod
    def find(cls, stack: str) -> Self:
        clients = Clients(shared_session())
        cloudformation = clients.get("cloudformation")
        try:
            (found,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
        except exceptions.ClientError as error:
            if error.response["Error"].get("Code") != "ValidationError":
                raise
            where = cloudformation.meta.region_name
            raise CliError(
                f"There is no stack named {stack} in {where}; run `cdk deploy`, or name yours with --stack."
            ) from None
        outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
        if not {"DesiredTable", "StateTable"} <= outputs.keys():
            raise CliError(
                f"The stack {stack} ({found['StackStatus']}) has no undrift tables; "
                "let `cdk deploy` finish, or name the right stack with --stack."
            )
        dynamodb = clients.get("dynamodb")
        return cls(DesiredTable(dynamodb, outputs["DesiredTable"]), StateTable(dynamodb, outputs["StateTable"]))

    def read(self, keys: Iterable[str]) -> list[Snapshot]:
        return read_snapshots(self.desired, self.state, keys)


@contextmanager
def explained() -> Iterator[None]:
    """Turn what AWS's SDK raises into one sentence that says what to do."""
    try:
        yield
    except exceptions.NoCredentialsError:
        raise CliError("No AWS credentials were found; sign in or set AWS_PROFILE, or try `undrift demo`.") from None
    except exceptions.NoRegionError:
        raise CliError(
            "No AWS region is set; set AWS_REGION, or AWS_PROFILE to a profile with a region and credentials."
        ) from None
    except exceptions.ProfileNotFound as error:
        raise CliError(f"{error}; set AWS_PROFILE to one that exists.") from None
    except _NO_SIGN_IN as error:
        raise CliError(f"Your AWS credentials could not be loaded ({error}); sign in again.") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise CliError(f"{error}; check the network, and AWS_ENDPOINT_URL if it is set.") from None
    except exceptions.BotoCoreError as error:
        raise CliError(f"{str(error).rstrip('.')}; check your AWS settings.") from None
    except exceptions.ClientError as error:
        raise CliError(_refusal(error)) from None
    except NewerFormat as error:
        raise CliError(f"{error}.") from None


def _refusal(error: exceptions.ClientError) -> str:
    code, operation = error.response["Error"].get("Code", ""), error.operation_name
    message = error.response["Error"].get("Message", "").rstrip(".")
    if code.startswith(_BAD_CREDENTIALS):
        return f"AWS did not accept your credentials ({code}); sign in again."
    if "AccessDenied" in code:
        action = f"{'cloudformation' if operation == 'DescribeStacks' else 'dynamodb'}:{operation}"
        return f"You were denied {action} ({message}); use credentials that allow it."
    if code == "ResourceNotFoundException":
        return f"One of the stack's tables is missing ({message}); run `cdk deploy` again."
    return f"{operation} failed with {code} ({message}); try again."
