"""The velocity report: the run log joined with pull requests and CI runs."""
