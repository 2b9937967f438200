"""What every result shares: its base class, and its way to a dict and back."""
