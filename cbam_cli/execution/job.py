"""One run to be made: everything that a worker needs but the images, as plain data."""

from dataclasses import dataclass, replace
from pathlib import Path

from cbam_cli.config.schema import Config, changed_settings
from cbam_cli.config.tuning import candidate_config, candidates
from cbam_cli.data.library import Library
from cbam_cli.data.source import Source
from cbam_cli.data.weights import weights_digest
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, ignore
from cbam_cli.plugins import BACKBONES, BLOCKS
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.runs.identity import computation_digest, revisions_for
from cbam_cli.runs.reading import usable_run
from cbam_cli.runs.records import SourceRecord, Spec, StoredRun
from cbam_cli.training.sharing import architecture_of


@dataclass(frozen=True)
class Job:
    spec: Spec
    folder: Path
    architecture: str
    is_small: bool  # its backbone trains fastest on one thread
    plugins: tuple[Plugin, ...]  # those that it uses
    force: bool = False

    @classmethod
    def of(cls, config: Config, runs: Path, library: Library) -> Job:
        data, settings = library.identity(config.data), changed_settings(config)
        block, backbone = BLOCKS[config.attention.block], BACKBONES[config.model.backbone]
        plugins = {each.plugin.digest: each.plugin for each in (block, backbone) if each.plugin}
        models = (
            [candidate_config(config, each) for each in candidates(config)] if config.study.tune else [config]
        )
        revisions = {*data.revisions, *(name for each in models for name in revisions_for(each))}
        if plugins:  # then this is a worker
            from cbam_cli.models.traits import model_revisions

            revisions.update(*(model_revisions(each, data.image_shape) for each in models))
        if config.train.keep == "best" and not (config.data.validation or data.has_validation):
            raise InputError("train.keep: best needs validation images to choose on. Set data.validation")
        weights = weights_digest(config)
        if weights and backbone.published:  # a file is known by its content, wherever it lies
            settings["model.weights"] = f"file:{weights[:8]}"
            if weights == backbone.published.sha256:
                del settings["model.weights"]
        digest = computation_digest(settings, data, plugins, revisions, weights)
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
            backbone_plugin=backbone.plugin.digest if backbone.plugin else None,
            weights=weights,
            revisions=sorted(revisions),
        )
        folder = runs / f"{config.attention.title}-{spec.id}" / f"seed-{config.seed}"
        architecture = architecture_of(settings, data.image_shape)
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

    def with_seed(self, seed: int) -> Job:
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
