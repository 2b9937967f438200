"""What every result needs to show itself: an outline for text and HTML, and plots.

A result describes itself once, as a list of blocks, and ``outline.py`` turns those into text or
HTML. Start there. ``plots.py`` has what the results' own matplotlib plots share.
"""
