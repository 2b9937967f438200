"""One detector for each reason why an estimate may not hold. Start at ``split.py``."""
