"""What a table looked like, so that other rows can be held against it."""
