"""Looks into a trained model: its cost, its gates, and how much it relies on them."""
