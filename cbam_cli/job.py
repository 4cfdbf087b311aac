"""One run to be made: everything that a worker needs but the images, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbam_cli import plugins
from cbam_cli.config.checking import checked
from cbam_cli.config.identity import architecture_digest, computation_digest
from cbam_cli.config.overrides import flattened
from cbam_cli.config.schema import Config
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.plugin_files import Plugin
from cbam_cli.store.records import FORMAT, Record, Run, usable_run


@dataclass(frozen=True)
class Job:
    heading: Record  # the part of result.json that is known beforehand
    place: Path  # the run's folder
    source: Source
    architecture: str
    plugins: tuple[Plugin, ...]
    force: bool = False

    @classmethod
    def of(cls, config: Config, runs: Path, force: bool = False) -> "Job":
        source, used = source_of(config.document()), plugins.used_by(config)
        digest = computation_digest(config, source.digest, [plugin.digest for plugin in used])
        heading = {
            "format": FORMAT,
            "id": digest[:8],
            "digest": digest,
            "variant": config.name or config.attention.label,
            "seed": config.seed,
            "block_label": config.attention.label,
            "config": config.document(),
            "settings": config.changes(),
            "source": {"name": source.title, "digest": source.digest},
            "plugins": {plugin.entry: plugin.digest for plugin in used},
        }
        place = runs / f"{config.attention.title}-{heading['id']}" / f"seed-{config.seed}"
        return cls(
            heading, place, source, architecture_digest(config, source.digest), plugins.loaded(), force
        )

    def with_seed(self, seed: int) -> "Job":
        heading = self.heading | {"seed": seed, "config": self.heading["config"] | {"seed": seed}}
        return replace(self, heading=heading, place=self.place.with_name(f"seed-{seed}"))

    def config(self) -> Config:
        plugins.load(self.plugins)
        return checked(flattened(self.heading["config"]))

    def finished(self, warn: Callable[[str], None] = lambda _: None) -> Run | None:
        """The run in this job's place. One that was renamed by hand, or has a clashing id, is refused."""
        run = usable_run(self.place, warn)
        if run and any(run.record[key] != self.heading[key] for key in ("digest", "seed")):
            raise InputError(f"{run.folder}: holds another run than its name says. Move it away")
        return run

    @property
    def is_tiny(self) -> bool:
        return bool(self.heading["config"]["model"]["backbone"] == "tiny")


def source_of(document: dict[str, Any]) -> Source:
    data = document["data"]
    size = None if data["size"] == "original" else (data["size"][0], data["size"][1])
    return Source(data.get("name", ""), data.get("path"), size)
