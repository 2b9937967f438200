"""Everything about a table, from one reading of it."""
