"""What is known of particular libraries, one to a file.

An adapter only narrows or speeds up what is already safe without it, and stands down where it is
not sure.
"""
