"""What runs inside a tier's pytest, and the options and events that connect it to the runner."""
