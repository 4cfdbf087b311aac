"""Builds the Keras model that a config describes."""
