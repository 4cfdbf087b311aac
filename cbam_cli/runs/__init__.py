"""The runs folder. Plain files are the only store, so two folders merge with `cp` or `rsync`."""
