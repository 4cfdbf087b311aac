"""Data sets as uint8 arrays. `cbam_cli.data.source` is the way in, and is quick to import."""
