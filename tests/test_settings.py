import pytest

from callmend.cli.loading import load_settings, settings_file
from callmend.files import UserError
from callmend.settings import Settings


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
        ('[[engines]]\nupstream = "a"\nkey = "hunter2"', "Unknown setting engines.key .* upstream, upstream_key"),
        ('[[engines]]\nupstream_key = "hunter2"', "engines.upstream .* required"),
        ('[models.a]\nupstream_key = "hunter2"', "needs the upstream"),
        ('[engines]\nupstream = "a"', "two brackets"),
        ('[models.qwen2.5]\ntools = "prompt"', "a dot in quotes"),
        ('rule_files = ["a\\u0000.toml"]', "Bad value for rule_files .* NUL"),
        ('record = "~a\\u0000"', "Bad value for record .* NUL"),
        ("record = false", "a file's path"),
        ("port = ", "not valid TOML.*"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_shown(config, text, complaint):
    with pytest.raises(UserError, match=complaint) as caught:
        load_settings(config(text), {})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_copied_from_a_client(path):
    assert load_settings(None, {"upstream": f"http://box:1{path}"}).upstream == "http://box:1"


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


def test_the_users_file_is_found_unless_another_is_named(users_settings, config, monkeypatch):
    assert settings_file(None) is None
    users_settings.write_text("port = 1\ntimeout = 1")
    assert (settings_file(None), load_settings(None, {}).port) == (users_settings, 1)
    named = load_settings(config("port = 2"), {})
    assert (named.port, named.timeout) == (2, Settings().timeout)
    monkeypatch.setenv("CALLMEND_CONFIG", str(config("port = 3")))
    assert load_settings(None, {}).port == 3


@pytest.mark.parametrize("folder", ["", ".", ".config"])
def test_nothing_is_read_from_the_working_folder(users_settings, monkeypatch, tmp_path, folder):
    for name in ("callmend.toml", "config.toml", "callmend/config.toml", ".config/callmend/config.toml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('upstream = "http://elsewhere"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", folder)
    assert load_settings(None, {}).upstream == Settings().upstream


def keys_of(settings):
    return {e.upstream: e.upstream_key and e.upstream_key.get_secret_value() for e in settings.by_engine()}


def test_each_engine_is_named_once_with_its_own_key(config):
    text = """
        upstream = "a"
        upstream_key = "ka"
        engines = ["b", {upstream = "c/v1", upstream_key = "kc"}]
        models."x*" = {upstream = "http://c", tools = "prompt"}
        models."y*" = {upstream = "d", upstream_key = "kd"}
    """
    settings = load_settings(config(text), {})
    assert keys_of(settings) == {"http://a": "ka", "http://b": None, "http://c": "kc", "http://d": "kd"}
    assert [settings.upstream_for(model) for model in ("X1", "y", "z")] == ["http://c", "http://d", None]
    alone = settings.by_engine()[2]
    assert (keys_of(alone), alone.secrets, alone.policy("x").tools) == ({"http://c": "kc"}, ["kc"], "prompt")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('upstream = "a"\nupstream_key = "ka"', {"http://b": None}),
        ('upstream_key = "for-ollama"', {"http://b": None}),
        ('upstream = "http://b/v1"\nupstream_key = "kb"', {"http://b": "kb"}),
        ('upstream_key = "ka"\n[[engines]]\nupstream = "b"\nupstream_key = "kb"', {"http://b": "kb"}),
    ],
)
def test_a_flag_for_another_engine_does_not_take_the_saved_key_along(users_settings, text, keys):
    users_settings.write_text(text)
    assert keys_of(load_settings(None, {"upstream": "b"})) == keys


def test_a_key_that_was_given_for_no_engine_goes_to_the_one_in_the_flag(config, monkeypatch):
    assert keys_of(load_settings(config('upstream_key = "k1"'), {"upstream": "b"})) == {"http://b": "k1"}
    monkeypatch.setenv("CALLMEND_UPSTREAM_KEY", "k2")
    assert keys_of(load_settings(None, {"upstream": "b", "engines": "c"})) == {"http://b": "k2", "http://c": None}
