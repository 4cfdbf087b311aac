"""Models and their training. Call `cbam_cli.framework.start` before importing anything here."""
