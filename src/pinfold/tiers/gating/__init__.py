"""Call the gate: `alone` in a project without tiers, `by_tier` in a project with them.

`by_tier` makes a `gated_run` of each tier, which starts `process` if any test is due.
"""
