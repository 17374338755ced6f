"""Ports for daemons that a test starts outside the test bed's namespaces."""

import socket


def reserved_port():
    """It is left in TIME_WAIT: for a minute the kernel gives it to nobody, but a server may ask for it."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]
