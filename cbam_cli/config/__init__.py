"""Settings: their schema, how they are read, and what identifies a computation."""
