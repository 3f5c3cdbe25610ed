"""The errors that opmap raises on purpose."""


class OpmapError(Exception):
    """Bad usage or input. The message is complete: it names the file, the place and the cause."""


class OtherBuildError(OpmapError):
    """A side file is readable, but belongs to another model or build."""


class NoPlacementsError(OpmapError):
    """A side file is recognised, but does not say where operators went. The message says how to get one that does."""
