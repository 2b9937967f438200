"""The result classes. They hold figures and sentences, and compute nothing from a frame."""
