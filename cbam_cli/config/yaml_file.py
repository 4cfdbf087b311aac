"""Reads YAML as nested text. The schema converts the values, so `010`, `1e-3` and `no` read as meant."""

import glob
import re
from pathlib import Path
from typing import Any

import yaml

from cbam_cli.errors import InputError
from cbam_cli.text.words import quoted

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
TAG = "tag:yaml.org,2002:"
SCALAR_TAGS = ("str", "int", "float", "bool")


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        # Text pasted from a web page has no-break spaces where YAML needs plain ones.
        self.buffer = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda gap: " " * len(gap[0]), self.buffer)
        self.depth = 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # size and depth, with aliases expanded

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        self.depth += 1
        _require(self.depth <= MAX_DEPTH, f"nesting is deeper than the limit of {MAX_DEPTH}", mark)
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        self.depth -= 1
        if is_alias:
            _require(node in self.extents, "an alias refers to something that contains it", mark)
        elif node is not None:
            self._check(node)
        return node

    def _check(self, node: yaml.Node) -> None:
        plain = node.tag.removeprefix(TAG) in (*SCALAR_TAGS, "null", "merge", "map", "seq")
        _require(
            plain, f"the tag {node.tag.replace(TAG, '!!')} is refused: a config is only data", node.start_mark
        )
        if isinstance(node, yaml.ScalarNode):
            self.extents[node] = (len(node.value) + 1, 1)
            return
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats([key for key, _ in node.value])
            children = [each for pair in node.value for each in pair]
        size = 1 + sum(self.extents[child][0] for child in children)
        depth = 1 + max((self.extents[child][1] for child in children), default=0)
        _require(size <= MAX_BYTES, "aliases expand past the limit of 1 MB", node.start_mark)
        _require(depth <= MAX_DEPTH, f"nesting is deeper than the limit of {MAX_DEPTH}", node.start_mark)
        self.extents[node] = (size, depth)


# An empty value stays "", which the schema refuses: it must never pass for `null`.
_Loader.add_implicit_resolver(TAG + "null", re.compile(r"^(?:~|null|Null|NULL)$"), list("~nN"))
_Loader.add_implicit_resolver(TAG + "merge", re.compile(r"^<<$"), ["<"])
for _tag in SCALAR_TAGS:
    _Loader.add_constructor(TAG + _tag, lambda loader, node: str(node.value))


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        hint = ". `cbam init` writes the shipped configs" if path.parent.name == "configs" else ""
        if similar := sorted(path.parent.glob(f"{glob.escape(path.stem)}.y*ml")):
            hint = f". Did you mean {quoted(similar[0])}?"
        raise InputError(f"{path}: no such file{hint}") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a config file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: is larger than a config's limit of 1 MB")
    try:
        return yaml.load(content, _Loader)
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path}: is a binary file, or text that is not UTF-8 (byte {error.position})"
        ) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        problem = "a tab; YAML needs spaces here" if r"'\t'" in str(error.problem) else error.problem
        raise InputError(f"{path}: {place}{problem}") from None
    except (ValueError, OverflowError) as error:  # such as an escape beyond Unicode
        raise InputError(f"{path}: is not valid YAML: {error}") from None


def _require(condition: bool, problem: str, mark: Any) -> None:
    if not condition:
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        _require(isinstance(key, yaml.ScalarNode), "a key must be plain text", key.start_mark)
        line = key.start_mark.line + 1
        problem = f"{key.value} is given twice, on lines {lines.get(key.value)} and {line}"
        _require(key.value not in lines, problem, key.start_mark)
        lines[key.value] = line
