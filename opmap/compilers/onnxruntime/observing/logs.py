"""The headers by which the entries of ONNX Runtime's log are told apart."""

VERBOSE, WARNING, FATAL = 0, 2, 4
ALL_ENTRIES = [f"[{letter}:onnxruntime:" for letter in "VIWEF"]  # by severity


def default_entries_below(severity: int) -> "list[str]":
    """How the entries start that the process's default logger does not print at this severity."""
    return [f"{header}Default," for header in ALL_ENTRIES[:severity]]
