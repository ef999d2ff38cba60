"""What a change reaches. Pure logic over outlines and footprints, with no I/O.

`ladder` compares outlines and sets things going. `spread` carries taint from name to name,
`effects` knows what running a statement may alter, and `memory` and `leaks` follow state that
outlives a test. The answer is a `Reach`: the facts that no valid footprint may contain.
"""
