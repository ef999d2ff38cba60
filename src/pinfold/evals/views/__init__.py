"""A report as people read it: on a terminal, as Markdown and as a page."""
