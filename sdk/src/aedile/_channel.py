"""Lines of JSON to and from the process that started this one."""

import json
import os
import sys
from typing import Any


class Channel:
    """Takes over standard input and output, so that `print` in a package cannot disturb them."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def receive(self) -> Any:
        return json.loads(self._incoming.readline())

    def send(self, message: object) -> None:
        self._outgoing.write(json.dumps(message, allow_nan=False).encode() + b"\n")
        self._outgoing.flush()
