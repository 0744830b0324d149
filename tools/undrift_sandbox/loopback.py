"""Keeps the sandbox's server on this machine. The emulators can be asked to call out, by an SNS subscription say."""

import ipaddress
from typing import Any


def is_local(host: str | bytes | None) -> bool:
    if isinstance(host, bytes):
        host = host.decode(errors="replace")
    try:
        return host is None or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_remote(event: str, args: tuple[Any, ...]) -> None:
    """An audit hook. It refuses before a name is looked up or a packet is sent."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if not is_local(host):
        raise PermissionError(f"the sandbox reaches only loopback, not {host!r}")
