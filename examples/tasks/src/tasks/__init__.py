"""A small task and workflow command."""
