"""See what running code depends on.

`tracer` holds the scopes. `calls`, `loading`, `access` and `spawns` each watch one kind of
dependency, and `hooks` installs them. All of this runs inside tests and their child processes, so
it imports only the standard library, and never lets an error of its own escape.
"""
