"""The tool-loop scenarios. Each plays a turn on a stage and says what it saw."""
