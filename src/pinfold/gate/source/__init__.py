"""Reduce a module's source to digests and names.

An outline says whether a function or a statement is still the same, and which names it mentions.
It makes no judgement of what code does: that is learnt by running it.
"""
