"""From a design matrix to class probabilities. Start at ``cross_validation.py``."""
