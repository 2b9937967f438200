"""What kappa can the best classifier reach at the table's class shares? See ``attainable.py``."""
