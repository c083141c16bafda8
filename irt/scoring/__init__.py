"""Abilities, the reporting scale and growth."""
