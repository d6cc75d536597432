import json

import pytest

from callmend.adapters.wire.jsontext import loads
from callmend.settings import Settings
from callmend.turn.values import Request

RAW = b'{ "model": "m", "seed": 1e3, "stop": null, "messages": [ ] }\r\n'


def request_of(raw):
    return Request(loads(raw), Settings().policy("m"), raw=raw)


def test_an_unchanged_body_is_the_clients_bytes():
    request = request_of(RAW)
    assert request.encoded(dict(request.body)) is RAW


def test_added_fields_follow_the_clients_bytes():
    request = request_of(RAW)
    sent = request.encoded(request.body | {"logprobs": True, "a": {"b": 1}})
    assert sent == b'{ "model": "m", "seed": 1e3, "stop": null, "messages": [ ] ,"logprobs":true,"a":{"b":1}}'


@pytest.mark.parametrize("raw", [RAW, b"{}"])
@pytest.mark.parametrize("body", [{"model": "m"}, {"model": "n", "seed": 1000, "stop": None, "messages": [], "n": 1}])
def test_any_other_body_is_written_anew(raw, body):
    assert json.loads(request_of(raw).encoded(body)) == body


def test_a_null_that_was_dropped_is_not_sent():
    request = request_of(RAW)
    assert b"stop" not in request.encoded({key: value for key, value in request.body.items() if key != "stop"})
