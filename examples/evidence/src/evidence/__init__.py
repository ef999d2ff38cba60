"""Plans, extracts and verifies claims from papers."""
