"""A plug-in's source, held in memory: the bytes that identify a run are the bytes that every worker runs."""

import ast
import hashlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from cbam_cli.errors import InputError


@dataclass(frozen=True)
class Plugin(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    entry: str
    files: dict[str, bytes]  # the entry and the local files that it imports, by path from its folder

    @classmethod
    def read(cls, path: Path) -> Plugin:
        files: dict[str, bytes] = {}
        pending = [path.name]
        try:
            while pending:
                name = pending.pop()
                if name not in files:
                    files[name] = (path.parent / name).read_bytes()
                    pending += [
                        each for each in _importable(name, files[name]) if (path.parent / each).is_file()
                    ]
        except OSError as error:
            raise InputError(f"--plugin {error.filename}: {error.strerror}") from None
        except (SyntaxError, ValueError) as error:
            raise InputError(f"--plugin {path}: is not valid Python: {error}") from None
        return cls(path.name, files)

    @property
    def digest(self) -> str:
        """Ignores the entry's name and the kind of line ending."""
        named = sorted(
            ("" if name == self.entry else name, code.splitlines()) for name, code in self.files.items()
        )
        return hashlib.sha256(repr(named).encode()).hexdigest()

    def execute(self) -> None:
        for name in self.files.keys() - {self.entry}:
            if ".".join(PurePosixPath(name).with_suffix("").parts) in sys.modules:
                raise ImportError(f"{name} has the name of a module that is already loaded; rename it")
        sys.meta_path.insert(0, self)
        spec = ModuleSpec(f"cbam_plugin_{self.digest[:8]}", self, origin=self.entry)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        self.exec_module(sys.modules[spec.name])

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stem = fullname.replace(".", "/")
        if f"{stem}.py" in self.files.keys() - {self.entry}:
            return ModuleSpec(fullname, self, origin=f"{stem}.py")
        if any(name.startswith(f"{stem}/") for name in self.files):
            return ModuleSpec(fullname, self, origin=f"{stem}/__init__.py", is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = str(module.__spec__ and module.__spec__.origin)
        exec(compile(self.files.get(name, b""), name, "exec"), module.__dict__)


def _importable(name: str, code: bytes) -> Iterator[str]:
    """Every local file that this file's import statements could mean."""
    for node in ast.walk(ast.parse(code, name)):
        modules: list[list[str]] = []
        if isinstance(node, ast.Import):
            modules = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = name.split("/")[: -node.level] if node.level else []
            package += node.module.split(".") if node.module else []
            modules = [[*package, alias.name] for alias in node.names]
        for parts in modules:
            if parts[0] == "cbam_cli":
                continue
            for length in range(1, len(parts) + 1):
                stem = "/".join(parts[:length])
                yield from (f"{stem}.py", f"{stem}/__init__.py")
