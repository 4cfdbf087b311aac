"""What is fixed for the life of a worker process."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cbam_cli.execution import framework
from cbam_cli.plugins.loading import load_plugins
from cbam_cli.plugins.source_files import Plugin

if TYPE_CHECKING:
    from cbam_cli.training.devices import Device


@dataclass(frozen=True)
class Setup:
    device: str
    threads: int
    plugins: tuple[Plugin, ...] = ()
    is_repeatable: bool = False  # on any number of threads, as training and the cache need

    def apply(self) -> Device:
        from cbam_cli.training import devices

        with framework.captured():
            device = devices.select(self.device, self.threads, self.is_repeatable)
        load_plugins(self.plugins)
        return device
