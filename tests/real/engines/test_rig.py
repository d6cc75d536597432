import pytest

from tests.real.engines import rig


def test_a_missing_micromamba_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(rig, "RIG", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(rig.RigError, match="Install micromamba"):
        rig.program("ollama")


def test_a_server_stops_with_its_block():
    with rig.ollama() as server:
        assert rig.answers(server.url)
    assert not rig.answers(server.url)
    assert not server.home.exists()
