"""Run tiers: `runner` goes through them, `tier_run` runs one, and the rest judge and report."""
