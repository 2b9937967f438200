"""``python -m pandas_imbx`` is the ``imbx`` command."""

import sys

from pandas_imbx._command import main

if __name__ == "__main__":
    sys.exit(main())
