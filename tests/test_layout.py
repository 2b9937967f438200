"""Features stand above the machinery that they share, and no import runs back up."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pandas_imbx

PACKAGE = Path(pandas_imbx.__file__).parent
# From the bottom. A part may import those on its own floor and on the floors below.
FLOORS = [
    "_cache _errors _numerics _options _parallel",
    "_display _intake _storage",
    "_encoding _learners _sample",
    "_doubts _profile _scores",
    "_analysis",
    "_attainable _imbalance _limit _model",
    "_advice _check _compare _report",
    "__init__ __main__ _accessor _command _compat _plot_accessor _study dask",
]
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts.split()}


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


def test_the_folders_form_no_circle():
    TopologicalSorter(imports_by_part()).prepare()  # raises on one


def test_no_files_import_each_other():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        if path.name != "__init__.py":
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            nodes = [
                n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if hasattr(n, "module")
            ]
            graph[module] = {node.module for node in nodes}
    TopologicalSorter(graph).prepare()  # raises on a circle


def test_nothing_imports_from_a_higher_floor():
    for part, imported in imports_by_part().items():
        higher = [other for other in imported if FLOOR_OF[other] > FLOOR_OF[part]]
        assert not higher, f"{part} imports {higher}"


def test_each_paper_stands_alone():
    for paper in ("_imbalance/zhu.py", "_limit/crow_watts.py"):
        assert set(imported_parts(PACKAGE / paper)) == {"_numerics"}


def test_no_two_files_share_a_name_but_for_one_job():
    """Each feature's result class is in a result.py."""
    names = [path.name for path in PACKAGE.rglob("*.py")]
    assert {name for name in names if names.count(name) > 1} == {"__init__.py", "result.py"}


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef):
                files[node.name].append(path.name)
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_the_tests_have_the_folders_of_the_package():
    tested = {path.parent.name for path in Path(__file__).parent.glob("*/test_*.py")}
    assert tested == {path.parent.name[1:] for path in PACKAGE.glob("*/__init__.py")}


def modules():
    return {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def test_whatever_another_file_imports_has_a_docstring():
    trees = modules()
    imported = {
        (node.module, alias.name)
        for tree in trees.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for path, tree in trees.items():
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        assert ast.get_docstring(tree), path
        defined = {n.name: n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        for name, node in defined.items():
            assert (module, name) not in imported or ast.get_docstring(node), f"{path}: {name}"


def test_each_constant_has_its_own_line():
    for path, tree in modules().items():
        for node in tree.body:
            is_packed = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)
            assert not (is_packed and isinstance(node.value, ast.Tuple)), f"{path}:{node.lineno}"
