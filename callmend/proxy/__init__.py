"""The server: everything that touches a socket or a file. `turn.py` shows the way of a request."""
