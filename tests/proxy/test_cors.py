import pytest

from tests.support.chat import HTTP, WAYS
from tests.support.engine import CHAT

PAGE = {"Origin": "http://localhost:3000"}
ALLOW = "access-control-allow-origin"


@pytest.mark.parametrize(
    ("settings", "status"), [({"api_key": "key"}, 401), ({"max_request_bytes": 9}, 413), ({}, 502)]
)
def test_an_allowed_page_can_read_our_errors(engine, serve, way, settings, status):
    engine.stop()
    response = way.post(serve(**settings), PAGE)
    assert (response.status_code, response.headers[ALLOW]) == (status, PAGE["Origin"])


def test_another_page_cannot(proxy):
    response = WAYS[0].post(proxy, {"Origin": "https://example.test"})
    assert (response.status_code, ALLOW in response.headers) == (403, False)


def test_the_engine_decides_for_its_own_answers(engine, proxy):
    response = WAYS[0].post(proxy, PAGE)
    assert ALLOW not in response.headers
    assert response.headers["access-control-expose-headers"] == "x-callmend-turn, x-callmend-outcome"
    assert HTTP.options(proxy + CHAT, headers=PAGE).status_code == 404
    engine.says(lambda exchange: exchange.send(b"{}", 401, Access_Control_Allow_Origin="*"))
    assert WAYS[0].post(proxy, PAGE).headers.get_list(ALLOW) == ["*"]
