import ast
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import callmend

ROOT = Path(callmend.__file__).parent
MAY_IMPORT = {
    "parsers": {"parsers"},
    "adapters": {"parsers", "adapters"},
    "turn": {"parsers", "adapters", "turn"},
    "proxy": {"parsers", "adapters", "turn", "proxy", "settings", "files", "outputs"},
    "bench": {"parsers", "adapters", "turn", "proxy", "settings", "files", "outputs", "bench"},
}
PARSER_FOLDERS = ["syntax", "schema", "scan", "intent"]
DOES_IO = {"aiohttp", "asyncio", "fastapi", "httpx", "os", "socket", "sqlite3", "starlette", "subprocess", "uvicorn"}


def module_of(path):
    return tuple(part for part in path.relative_to(ROOT.parent).with_suffix("").parts if part != "__init__")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(ROOT.parent).parts[: -node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ([*package, *module, alias.name] for alias in node.names)


def imports(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths, folder
    return [name for path in paths for name in imports_of(path)]


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_go_one_way(layer):
    used = {name[1] for name in imports(layer) if name[0] == "callmend"}
    assert layer in used
    assert used <= MAY_IMPORT[layer]


def test_the_parsers_folders_import_only_those_before_them():
    for position, folder in enumerate(PARSER_FOLDERS):
        used = {name[2] for name in imports(f"parsers/{folder}") if name[:2] == ["callmend", "parsers"]}
        assert not used & set(PARSER_FOLDERS[position + 1 :]), folder


@pytest.mark.parametrize("layer", [*MAY_IMPORT, "cli"])
def test_the_folders_of_a_layer_form_no_ring(layer):
    graph = defaultdict(set)
    for path in (ROOT / layer).rglob("*.py"):
        if path.parent.name == layer and path.stem == "__init__":
            continue
        part = module_of(path)[2]
        graph[part] |= {name[2] for name in imports_of(path) if name[:2] == ["callmend", layer]} - {part}
    assert len(list(TopologicalSorter(graph).static_order())) > 1


def test_no_modules_import_each_other_in_a_ring():
    paths = {module_of(path): path for path in ROOT.rglob("*.py")}
    graph = {
        module: {found if (found := tuple(name)) in paths else found[:-1] for name in imports_of(path)} - {module}
        for module, path in paths.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(paths)


def test_no_folder_is_too_wide_to_show_its_parts():
    widths = Counter(path.parent for path in ROOT.rglob("*.py") if not path.name.startswith("__"))
    assert [folder.name for folder, width in widths.items() if width > 12] == []


@pytest.mark.parametrize("layer", ["parsers", "adapters", "turn"])
def test_the_core_does_no_io(layer):
    assert not {name[0] for name in imports(layer)} & DOES_IO
