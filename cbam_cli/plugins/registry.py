"""The blocks and backbones that a config can name."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import create_model

from cbam_cli.plugins.published import Published
from cbam_cli.plugins.sections import Backbone, Block
from cbam_cli.plugins.signatures import BuiltIn, Imported
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.values import Section, word


@dataclass(frozen=True)
class Entry:
    """A block or a backbone. The arguments of its code are its config keys."""

    name: str
    code: BuiltIn | Imported
    base: type[Section]
    title: str = ""  # in a methods paragraph
    reference: str | None = None  # its paper's key in report/references.bib
    stage_count: Callable[[Any], int] | None = None  # a backbone's, if its settings can tell
    is_small: bool = False  # a backbone that trains fastest on one thread, with the batch last
    has_units: bool = False  # a backbone with residual units, where its blocks go unless told otherwise
    published: Published | None = None  # a backbone's ImageNet weights
    has_start: bool = True  # a block that `attention.start` changes
    plugin: Plugin | None = None

    @cached_property
    def schema(self) -> type[Section]:
        return create_model(self.name, __base__=self.base, **self.code.keys)

    def arguments(self, section: Section) -> dict[str, Any]:
        return {key: getattr(section, key) for key in self.code.keys}


class Registry(Mapping[str, Entry]):
    def __init__(self, section: str, key: str, base: type[Section]) -> None:
        """`section.key` is the setting that picks an entry."""
        self.section, self.key, self.base = section, key, base
        self.default: str = base.model_fields[key].default
        self._entries: dict[str, Entry] = {}

    def add(
        self, name: str, code: BuiltIn | Imported, base: type[Section] | None = None, **traits: Any
    ) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
            raise ValueError(f"{name!r} cannot be a name: use lower-case letters, digits, - and _")
        if word(name) in {"none", *map(word, self)}:
            raise ValueError(f"the name {name} is taken")
        self._entries[name] = Entry(name, code, base or self.base, **traits)

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


BLOCKS = Registry("attention", "block", Block)
BACKBONES = Registry("model", "backbone", Backbone)
REGISTRIES = {registry.section: registry for registry in (BLOCKS, BACKBONES)}
