"""From sampled rows and their splits to out-of-fold class probabilities."""
