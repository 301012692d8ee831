"""Targets on GitHub."""
