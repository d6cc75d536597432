import socket
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlsplit

import pytest

from callmend.files import UserError
from callmend.proxy.server import listen
from tests.support.chat import HTTP, WAYS

WHOLE = b"GET /callmend/health HTTP/1.1\r\n\r\n"
SILENCES = {
    "at once": b"",
    "in the headers": b"POST /v1/chat/completions HTTP/1.1\r\nAccept",
    "in the body": b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
    "in an upload": b"POST /api/blobs/a HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
    "after a request": WHOLE,
    "in the second request": WHOLE + b"GET /",
}


def test_a_port_in_use_names_the_fix(engine):
    with pytest.raises(UserError, match=f"Port {engine.server_port} is in use.*--port"):
        listen("127.0.0.1", engine.server_port)


@pytest.mark.parametrize("sent", SILENCES.values(), ids=SILENCES)
def test_a_client_that_falls_silent_is_hung_up_on(serve, sent):
    with socket.create_connection(("127.0.0.1", urlsplit(serve(idle_timeout=0.05)).port), timeout=10) as client:
        client.sendall(sent)
        assert client.makefile("rb").read().count(b"HTTP/1.1") <= sent.count(WHOLE)


def test_a_client_that_waits_for_the_engine_is_not_idle(engine, serve):
    engine.script = lambda exchange: exchange.is_hung_up_on(1) or exchange.say("Finished.")
    assert WAYS[0].ask(serve(idle_timeout=0.5)).content == "Finished."


def test_a_client_whose_upload_the_engine_holds_up_is_not_idle(serve):
    size = 2**25
    with socket.create_server(("127.0.0.1", 0)) as engine, ThreadPoolExecutor() as pool:
        proxy = serve(upstream=f"127.0.0.1:{engine.getsockname()[1]}", idle_timeout=0.5)
        uploading = pool.submit(HTTP.post, f"{proxy}/api/blobs/a", content=bytes(size - 1) + b"\n")
        with engine.accept()[0] as connection, connection.makefile("rb") as received:
            assert not wait([uploading], timeout=1).done
            assert any(len(line) == size for line in received)
            connection.sendall(b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")
            assert uploading.result().status_code == 201
