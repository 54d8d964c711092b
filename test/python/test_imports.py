"""No module of the package imports itself through others, not even inside a function."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from support import ROOT


def import_graph(folder):
    """Maps each module under the folder to the modules there that it imports."""
    paths = {
        ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): path
        for path in folder.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        package = ".".join(path.parent.relative_to(folder).parts)
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                # `from kopt import _native` needs only the submodule, and nothing of __init__.py.
                names = {f"{source}.{alias.name}" for alias in node.names}
                imported |= {name if name in paths else source for name in names}
        graph[module] = imported & paths.keys()
    return graph


def test_the_package_has_no_import_cycle():
    graph = import_graph(ROOT / "python")
    assert "kopt._torch_operator" in graph["kopt._launch"]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "statement", ["import p.a", "from p import a", "from p.a import x", "from . import a"]
)
def test_a_cycle_through_a_function_is_found(tmp_path, statement):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text("import p.b")
    (tmp_path / "p/b.py").write_text(f"def f():\n    {statement}")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path)).prepare()
