"""Where a server listens."""

import errno
import os
import socket
from typing import NamedTuple

from data_pipeline.errors import InputError

LOOPBACK = "127.0.0.1"
EVERYWHERE = "0.0.0.0"


class ServerPorts(NamedTuple):
    host: str
    grpc: int  # As for TF Serving, 0 turns a port off.
    rest: int

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def check(self) -> None:
        """Names a port that cannot be had, before the long wait for the model."""
        if not self.host:
            raise InputError(f"--host is empty. Give an address, or {EVERYWHERE} for all of them.")
        if self.grpc == self.rest:
            raise InputError(f"--port and --rest_api_port are both {self.grpc}. They must differ.")
        for flag, port in (("--port", self.grpc), ("--rest_api_port", self.rest)):
            if not 0 <= port <= 65535:
                raise InputError(f"{flag} {port}: give 1 to 65535, or 0 to turn it off.")
            if port:
                self._try(flag, port)

    def _try(self, flag: str, port: int) -> None:
        try:
            family, *_, address = socket.getaddrinfo(self.host, port, type=socket.SOCK_STREAM)[0]
            socket.create_server(address, family=family).close()
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None)
            if number in (errno.EADDRINUSE, errno.EACCES):
                cause = os.strerror(number).lower()
                raise InputError(f"{self.address(port)}: {cause}. Choose another {flag}.") from None
            raise InputError(f"--host {self.host}: not an address of this machine.") from None
