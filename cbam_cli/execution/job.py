"""One run to be made: everything that a worker needs but the images, as plain data."""

from dataclasses import dataclass, replace
from pathlib import Path

from cbam_cli.config.schema import Config, changed_settings
from cbam_cli.config.tuning import candidates
from cbam_cli.data.library import Library
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, ignore
from cbam_cli.plugins import BACKBONES, BLOCKS
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.runs.identity import architecture_digest, computation_digest, revisions_for
from cbam_cli.runs.reading import usable_run
from cbam_cli.runs.records import SourceRecord, Spec, StoredRun


@dataclass(frozen=True)
class Job:
    spec: Spec
    folder: Path
    architecture: str
    is_small: bool  # its backbone trains fastest on one thread
    plugins: tuple[Plugin, ...]  # those that it uses
    force: bool = False

    @classmethod
    def of(cls, config: Config, runs: Path, library: Library) -> "Job":
        data, settings = library.identity(config.data), changed_settings(config)
        block, backbone = BLOCKS[config.attention.block], BACKBONES[config.model.backbone]
        plugins = {each.plugin.digest: each.plugin for each in (block, backbone) if each.plugin}
        revisions = {*revisions_for(config), *data.revisions}
        if plugins:  # then this is a worker
            from cbam_cli.models.traits import model_revisions

            revisions.update(model_revisions(config, data.image_shape))
        digest = computation_digest(settings, data, plugins, revisions)
        spec = Spec(
            id=digest[:8],
            digest=digest,
            variant=config.name or config.attention.label,
            seed=config.seed,
            block_label=config.attention.label,
            config=Config.model_validate(config.document()),  # without the schemas that only a worker has
            settings=settings,
            source=SourceRecord(name=Source.of(config.data).title, digest=data.digest, splits=data.splits),
            plugins={plugin.entry: plugin.digest for plugin in plugins.values()},
            revisions=sorted(revisions),
        )
        folder = runs / f"{config.attention.title}-{spec.id}" / f"seed-{config.seed}"
        architecture = architecture_digest(settings, data.image_shape)
        return cls(spec, folder, architecture, backbone.is_small, tuple(plugins.values()))

    @property
    def source(self) -> Source:
        return Source.of(self.spec.config.data)

    @property
    def epochs(self) -> int:
        """Over all its folds and candidates."""
        config = self.spec.config
        lengths = [each.get("train.epochs", config.train.epochs) for each in candidates(config)]
        return int(sum(lengths)) * (config.data.folds or 1)

    def with_seed(self, seed: int) -> "Job":
        return replace(self, spec=self.spec.with_seed(seed), folder=self.folder.with_name(f"seed-{seed}"))

    def finished(self, listener: Listener = ignore) -> StoredRun | None:
        """The run in this job's folder. One that was renamed by hand, or has a clashing id, is refused."""
        run = usable_run(self.folder, listener)
        if run and (run.result.digest, run.result.seed) != (self.spec.digest, self.spec.seed):
            raise InputError(f"{run.folder}: holds another run than its name says. Move it away")
        return run


@dataclass(frozen=True)
class Outcome:
    run: StoredRun
    reused: bool
