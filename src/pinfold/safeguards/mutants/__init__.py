"""Disable a safeguard in a copy of the tree, and require a test to fail.

A false kill is the false green here, so a failing test counts only if the same tests, run the same
way, pass once the mutant is gone. `trial` holds that logic; `lab` runs tests in one copy.
"""
