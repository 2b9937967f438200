"""The ``imbx`` command: a file and flags go in, and printed results and an exit status come out.

Start at ``commands.py``, which hands a file's frame to the accessor. ``files.py`` reads the file,
with ``delimited.py`` and ``header.py``, and ``flags.py`` then applies what the user and the
baseline say of its columns.
"""

from pandas_imbx._command.commands import main

__all__ = ["main"]
