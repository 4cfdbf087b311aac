"""Trains a model. It knows no run folder, and is imported only in a worker."""
