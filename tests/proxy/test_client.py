import gzip
import json

import pytest

from tests.support.chat import HTTP, WAYS, WEATHER, bare, read
from tests.support.engine import CHAT

REQUEST = json.dumps(WAYS[0].request()).encode()
ZIPPED = gzip.compress(REQUEST)


def post(url, body, encoding="gzip"):
    return read(HTTP.post(url, content=body, headers={"Content-Encoding": encoding}))


def test_a_gzip_request_is_mended_and_reaches_the_engine_plain(engine, proxy, way):
    engine.says(bare(WEATHER))
    request = json.dumps(way.request()).encode()
    assert post(proxy + way.path, gzip.compress(request), "GZip").calls == [WEATHER]
    assert (engine.chats[-1].raw, engine.chats[-1].headers["Content-Encoding"]) == (request, None)


@pytest.mark.parametrize(("spaces", "status"), [(1000, 200), (1001, 413)])
def test_the_size_limit_counts_the_unzipped_bytes(serve, spaces, status):
    proxy = serve(max_request_bytes=len(REQUEST) + 1000)
    assert post(proxy + CHAT, ZIPPED + gzip.compress(b" " * spaces)).status == status


@pytest.mark.parametrize("body", [REQUEST, ZIPPED[:-9], ZIPPED[:10] + b"\xff" * 20], ids=["plain", "cut", "damaged"])
def test_bad_gzip_is_named(engine, proxy, body):
    answer = post(proxy + CHAT, body)
    assert (answer.status, "not valid gzip" in answer.error, engine.chats) == (400, True, [])


def test_another_encoding_is_named(proxy):
    answer = post(proxy + CHAT, REQUEST, "zstd")
    assert (answer.status, "'zstd' is not supported" in answer.error) == (415, True)


@pytest.mark.parametrize(("body", "encoding"), [(ZIPPED, "gzip"), (b"", "br")])
def test_a_route_that_passes_through_keeps_its_encoding(engine, proxy, body, encoding):
    post(f"{proxy}/v1/embeddings", body, encoding)
    assert (engine.seen[-1].raw, engine.seen[-1].headers["Content-Encoding"]) == (body, encoding)
