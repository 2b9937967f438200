"""From a table to the rows that an estimate works on, and their splits. Start at ``reading.py``."""
