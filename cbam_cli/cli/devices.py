"""`cbam devices`."""

from cbam_cli.cli import options, output


def devices(
    device: options.Device = "auto", format: options.Format = "table", quiet: options.Quiet = False
) -> None:
    """Show what was detected, what will be used, and why a GPU is not."""
    from cbam_cli.api.devices import Devices

    output.emit_result(Devices(device), format)
