"""The rules of docs/architecture.md."""

import ast
import graphlib
import re

from tests.helpers import ROOT

PACKAGE = ROOT / "cbam_cli"
ROOMS = re.findall(
    r"^\| `(\w+)(?:/|\.py)` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE
)
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(path):
    """Every name that a file imports when it runs, in functions too."""
    pending = [ast.parse(path.read_bytes())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            pending += ast.iter_child_nodes(node)


GRAPH = {
    module: {name if name in MODULES else name.rpartition(".")[0] for name in imports(path)} & MODULES.keys()
    for module, path in MODULES.items()
}


def room(module):
    return module.split(".")[1]


def test_every_module_has_a_room():
    assert {room(module) for module in MODULES.keys() - {"cbam_cli", "cbam_cli.__main__"}} == set(ROOMS)


def test_imports_point_down():
    pairs = {
        (room(importer), room(imported))
        for importer in MODULES.keys() - {"cbam_cli", "cbam_cli.__main__"}
        for imported in GRAPH[importer] - {"cbam_cli"}
    }
    assert {pair for pair in pairs if ROOMS.index(pair[0]) > ROOMS.index(pair[1])} == set()
    assert {imported for importer, imported in pairs if importer == "layers"} == {"layers"}


def test_no_import_is_circular():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_keras_is_imported_in_few_rooms_and_its_private_names_in_one_file():
    def importers(pattern):
        return {
            module
            for module, path in MODULES.items()
            if any(re.match(pattern, each) for each in imports(path))
        }

    rooms = {"inspection", "training", "models", "plugins", "layers"}
    assert set(map(room, importers("keras|tensorflow"))) == rooms
    assert importers(r"keras\.src|tensorflow\.(python|compiler)") == {"cbam_cli.models.private"}
    for module in importers("keras|tensorflow") - {"cbam_cli.models.private"}:
        assert not re.findall(r"(?<!self)\._[a-z]\w*", MODULES[module].read_text("utf-8")), module


def test_the_tests_are_laid_out_as_the_package_is():
    assert {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")} <= set(ROOMS)
