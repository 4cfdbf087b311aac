"""Runs users' files. Only a worker does, so a caller's process never holds their code or their Keras."""

import traceback
from collections.abc import Iterable

from cbam_cli.errors import InputError
from cbam_cli.plugins.decorators import now_loading
from cbam_cli.plugins.registry import REGISTRIES
from cbam_cli.plugins.source_files import Plugin


def load_plugins(plugins: Iterable[Plugin]) -> None:
    for plugin in plugins:
        if _is_registered(plugin):
            continue
        token = now_loading.set(plugin)
        try:
            plugin.execute()
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename in plugin.files]
            line = f"{own[-1].filename}, line {own[-1].lineno}" if own else plugin.entry
            raise InputError(f"{line}: {type(error).__name__}: {error}") from None
        finally:
            now_loading.reset(token)
        if not _is_registered(plugin):
            raise InputError(f"{plugin.entry}: registers nothing. Use @plugins.block or @plugins.backbone")


def _is_registered(plugin: Plugin) -> bool:
    entries = [entry for registry in REGISTRIES.values() for entry in registry.values()]
    return any(entry.plugin and entry.plugin.digest == plugin.digest for entry in entries)
