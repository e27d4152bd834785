"""The server for PostgreSQL's clients."""

from millpond import _native
from millpond._closing import Closing


class Server(Closing):
    """It answers clients at `host` and `port`, until it or its database is closed."""

    def __init__(self, owner: object, server: _native.Server) -> None:
        # It keeps the database open.
        self._owner = owner
        self._native = server
        self.host = server.host
        self.port = server.port
        self.metrics_port = server.metrics_port

    @property
    def url(self) -> str:
        """What a client connects to. It has no password."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"postgresql://millpond@{host}:{self.port}/millpond"

    def close(self) -> None:
        """Closes its connections, and rolls back their open transactions."""
        self._native.close()

    def __repr__(self) -> str:
        return f"Server({self.url!r})"
