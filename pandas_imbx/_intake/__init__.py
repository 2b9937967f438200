"""Frame to checked arrays. The only package that knows about dtypes."""
