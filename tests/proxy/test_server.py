import pytest

from callmend.files import UserError
from callmend.proxy.server import listen


def test_a_port_in_use_names_the_fix(engine):
    with pytest.raises(UserError, match=f"Port {engine.server_port} is in use.*--port"):
        listen("127.0.0.1", engine.server_port)
