"""What every result needs to show itself: an outline for text and HTML, and plots."""
