"""One detector for each reason why an estimate may not hold. ``find.py`` runs them."""
