import gzip
import json

import pytest

from callmend.files import UserError, read_text, read_tools

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "天气", "description": "", "parameters": SCHEMA}}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, pack):
    (tmp_path / "f").write_bytes(pack("é\r\n天\n".encode(encoding)))
    assert read_text(tmp_path / "f") == "é\n天\n"


@pytest.mark.parametrize(
    ("content", "cause"), [("é".encode("latin-1"), "Save it as UTF-8"), (gzip.compress(b"abc")[:-6], "damaged gzip")]
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_text(tmp_path / "f")


@pytest.mark.parametrize(
    "shape",
    [
        [TOOL],
        {"model": "m", "tools": [TOOL]},
        {"result": {"tools": [{"name": "天气", "inputSchema": SCHEMA}]}},
        {"tools": [{"name": "天气", "input_schema": SCHEMA}, {"type": "web_search"}]},
    ],
)
def test_tools_in_every_usual_shape(tmp_path, shape):
    (tmp_path / "f").write_text(json.dumps(shape))
    assert read_tools(tmp_path / "f") == [TOOL]


@pytest.mark.parametrize(("text", "cause"), [("[", "not valid JSON"), ('{"a": 1}', "holds no tools")])
def test_a_file_without_tools_says_so(tmp_path, text, cause):
    (tmp_path / "f").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_tools(tmp_path / "f")
