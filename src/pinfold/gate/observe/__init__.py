"""See what running code reads, and what it leaves behind.

`tracer` holds the scopes. `calls`, `loading`, `access`, `spawns` and `opens` each watch one way of
reading, and `hooks` installs them. These run inside tests and their child processes, so they import
only the standard library, and never let an error of their own escape.

`values` digests an object. With it, `snapshot` takes the project's values once they are imported,
and `lasting` notices which of them a test changes. Those run in pytest alone.
"""
