"""The operating system: its cores and memory, files, locks and waits."""
