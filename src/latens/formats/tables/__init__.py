"""Tables as people save them: CSV, TSV and spreadsheets."""

from latens.formats.tables.reader import TABLE_SUFFIXES, read_table
from latens.formats.tables.table import Table

__all__ = ["TABLE_SUFFIXES", "Table", "read_table"]
