import pytest

from callmend.files import UserError
from callmend.settings import Settings, load_settings


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "callmend.toml").write_text(text, encoding)
        return tmp_path / "callmend.toml"

    return write


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("CALLMEND_CONFIG", str(config("port = 1\ntimeout = 1\nsecond_chances = 1")))
    monkeypatch.setenv("CALLMEND_PORT", "2")
    monkeypatch.setenv("CALLMEND_TIMEOUT", "2")
    settings = load_settings(None, {"port": 3, "timeout": None})
    assert (settings.port, settings.timeout, settings.second_chances, settings.host) == (3, 2, 1, "127.0.0.1")


@pytest.mark.parametrize("given", ["http://box:8080", "http://box:8080/v1", "box:8080/v1/", " http://box:8080/ "])
def test_the_upstream_may_be_given_loosely(given):
    assert Settings(upstream=given).upstream == "http://box:8080"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("prot = 1", "Unknown setting prot in .*callmend.toml. Did you mean port?"),
        ('[models."q*"]\nport = 1', r"Unknown setting models.q\*.port .* rules, marked_only"),
        ("port = 70000", "Bad value for port in .*callmend.toml"),
        ('tools = "magic"', "'auto', 'native', 'prompt' or 'guided'"),
        ('upstream = "ftp://box"', "such as http://"),
        ('upstream = "http://box:port"', "Bad value for upstream"),
        ('upstream = "http://me:hunter2@box"', "upstream_key"),
        ('api_key = "hunter2\\n"', "printable"),
        ('[models.a]\nrules = "all,-nonesuch"', "nonesuch"),
        ('rule_files = ["gone.toml"]', "Cannot read .*gone.toml"),
        ('rule_files = ["~nobody-here/a.toml"]', "Cannot read ~nobody-here"),
        ("port = ", "not valid TOML.*"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_shown(config, text, complaint):
    with pytest.raises(UserError, match=complaint) as caught:
        load_settings(config(text), {})
    assert "hunter2" not in str(caught.value)


def test_an_unknown_variable_is_named(monkeypatch):
    monkeypatch.setenv("CALLMEND_UPSTRAEM", "x")
    with pytest.raises(UserError, match=r"CALLMEND_UPSTRAEM\. Did you mean upstream"):
        load_settings(None, {})


def test_the_first_matching_model_table_overrides_the_general_settings(config):
    text = 'second_chances = 1\n[models."qwen*"]\ntools = "prompt"\n[models."*coder*"]\nsecond_chances = 0\n'
    settings = load_settings(config(text), {})
    chosen = [settings.policy(model) for model in ("Qwen-coder", "a-coder", "other")]
    assert [(policy.tools, policy.second_chances) for policy in chosen] == [("prompt", 1), ("auto", 0), ("auto", 1)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(config, encoding):
    path = config('\r\nmarked_only = ["выполнить*"]\r\n\r\nrecord = "turns.jsonl"\r\n', encoding)
    settings = load_settings(path, {})
    assert (settings.marked_only, settings.record) == (("выполнить*",), path.parent / "turns.jsonl")
