"""What can be wrong with a table."""


class TableError(ValueError):
    """A file that cannot be read. The message names the file, the cause and the mend."""


class RowError(TableError):
    """A fault in one row. The rows after it can still be read."""
