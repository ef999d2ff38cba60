"""Adapters for three frameworks as they come, one module each. Subclass one, or copy it."""
