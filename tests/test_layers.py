import ast
from pathlib import Path

import pytest

import callmend

ROOT = Path(callmend.__file__).parent
MAY_IMPORT = {
    "parsers": {"parsers"},
    "adapters": {"parsers", "adapters"},
    "proxy": {"parsers", "adapters", "proxy", "settings", "files"},
    "bench": {"parsers", "adapters", "proxy", "settings", "files", "bench"},
}
DOES_IO = {"aiohttp", "asyncio", "fastapi", "httpx", "os", "socket", "sqlite3", "starlette", "subprocess", "uvicorn"}


def imports(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = path.relative_to(ROOT.parent).parts[: -node.level] if node.level else ()
                module = node.module.split(".") if node.module else ()
                yield from ([*package, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_go_one_way(layer):
    used = {name[1] for name in imports(layer) if name[0] == "callmend"}
    assert layer in used
    assert used <= MAY_IMPORT[layer]


@pytest.mark.parametrize("layer", ["parsers", "adapters"])
def test_the_core_does_no_io(layer):
    assert not {name[0] for name in imports(layer)} & DOES_IO
