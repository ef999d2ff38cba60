"""A module's outline: its functions and statements as syntax, and what each mentions.

An outline holds names and digests, never source text or the value of a literal.
"""
