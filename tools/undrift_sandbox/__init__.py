"""A local AWS on loopback. `control` starts and stops it, and `gateway` is what every call passes through.

It adds to the emulators only what AWS documents, and knows nothing of undrift's kinds or routing: otherwise it
would prove only that undrift agrees with itself.
"""

ACCOUNT = "123456789012"
REGION = "us-east-1"
STACK = "Undrift"


class SandboxError(Exception):
    """The message says what went wrong and what to do."""
