"""Data sets as uint8 arrays. `library` is the way in, and is quick to import."""
