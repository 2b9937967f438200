"""One module for each question: it gathers the pieces and words the notes."""
