"""Loaded by every Python that the tests start: it notes and stops any connection off loopback."""

import atexit
import gc
import os
import socket
import sys

OWN = {"127.0.0.1", "::1", "localhost", socket.gethostname(), None}


def refuse_other_hosts(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    elif event == "socket.getaddrinfo":
        host = args[0].decode() if isinstance(args[0], bytes) else args[0]
    else:
        return
    if host not in OWN and (notes := os.environ.get("STRAY_CONNECTIONS")):
        with open(notes, "a") as file:  # noqa: PTH123
            print(host, file=file)
        raise OSError(f"the tests may not connect to {host}")


sys.addaudithook(refuse_other_hosts)
# As guiderail does, since hundreds of short processes mostly import.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
