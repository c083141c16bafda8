"""Loaded by every Python process of a test: logs each address it uses, and refuses all but loopback."""

import os
import sys

_ADDRESS_AT = {"socket.bind": 1, "socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1}
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


def _note(*words):
    with open(os.environ["WATCH_LOG"], "a") as log:  # noqa: PTH123  Importing pathlib here would be slow.
        print(os.getpid(), *words, file=log)


def _watch(event, arguments):
    if event == "import" and arguments[0] in ("prefect", "jax"):
        _note("import", arguments[0])
    if event in _LOOKUPS:
        host = arguments[0]
    elif event in _ADDRESS_AT and isinstance(address := arguments[_ADDRESS_AT[event]], tuple):
        host = address[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    _note(event, host or "every-interface")
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(f"{host} is not loopback")


sys.addaudithook(_watch)
