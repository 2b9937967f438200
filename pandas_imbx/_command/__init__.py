"""The ``imbx`` command. ``files.py`` reads a file, and ``commands.py`` hands it to the accessor."""

from pandas_imbx._command.commands import main

__all__ = ["main"]
