"""Arrays in, numbers out. Nothing here knows pandas or a column's name."""
