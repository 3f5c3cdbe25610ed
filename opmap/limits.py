"""Bounds on input, far above real use, so that a damaged or hostile file is refused instead of exhausting a machine."""

FILE_BYTES = 2 * 2**30  # of what is parsed, so without weights; and of all that comes through a pipe
UNPACKED_BYTES = 2**30
NESTING = 100
OPERATORS = 2_000_000  # after inlining each call site
