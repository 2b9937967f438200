"""Text, HTML and plots. These modules read results and estimate nothing."""
