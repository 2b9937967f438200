"""From out-of-fold probabilities to each score, with its best rule and its interval."""
