"""The user's own models: ``compare``, ``compare_models`` and ``remedies``."""
