"""The rules of docs/architecture.md."""

import ast

from tests.helpers import ROOT

DOWNWARDS = [
    "cli",
    "study",
    "analysis",
    "worker",
    "runner",
    "job",
    "store",
    "training",
    "plugins",
    "config",
    "data",
    "layers",
]


def imports():
    for path in (ROOT / "cbam_cli").rglob("*.py"):
        importer = path.relative_to(ROOT / "cbam_cli").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((importer, (prefix + alias.name).split(".")) for alias in node.names)


def test_imports_point_down():
    def rank(name):
        return DOWNWARDS.index(name) if name in DOWNWARDS else len(DOWNWARDS)

    ours = {
        (importer, parts[1])
        for importer, parts in imports()
        if parts[0] == "cbam_cli" and importer != "__main__"
    }
    assert {pair for pair in ours if rank(pair[0]) > rank(pair[1])} == set()
    assert {importer for importer, imported in ours if imported == "training"} == {"runner", "training"}
    assert {imported for importer, imported in ours if importer == "layers"} == {"layers"}


def test_keras_is_imported_in_few_places():
    importers = {importer for importer, parts in imports() if parts[0] in ("keras", "tensorflow")}
    assert importers == {"training", "layers", "framework", "plugins"}
