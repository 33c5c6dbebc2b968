"""Reads the tables that users give to commands: CSV or JSON Lines, plain or gzipped."""

from upperhand.tables.column import Column, Row, is_summary
from upperhand.tables.errors import RowError, TableError
from upperhand.tables.table import Table, parse_columns

__all__ = ["Column", "Row", "RowError", "Table", "TableError", "is_summary", "parse_columns"]
