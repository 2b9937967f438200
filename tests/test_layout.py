"""Data flows one way through the package, and no import runs back up."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pandas_imbx

PACKAGE = Path(pandas_imbx.__file__).parent


def imported_parts(path):
    """Every part of the package that a file imports, even in a function or for types only."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("pandas_imbx."))


def imports_by_part():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        graph.setdefault(part, set()).update(set(imported_parts(path)) - {part})
    return graph


def test_no_parts_import_each_other():
    graph = imports_by_part()
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle
    assert order.index("_intake") < order.index("_model") < order.index("_analyses")


def test_the_ends_of_the_flow_stay_thin():
    graph = imports_by_part()
    shared = {"_errors", "_labels", "_options", "_parallel", "_process", "_typing"}
    assert graph["_intake"] <= shared
    assert graph["_results"] <= shared
    assert graph["_display"] <= shared | {"_results"}
