"""Altman's words for kappa, as the poster of Crow and Watts (2024) gives them."""

ALTMAN = {"poor": 0.2, "fair": 0.4, "moderate": 0.6, "good": 0.8, "very good": 1.0}


def rating(kappa: float) -> str:
    """Each band includes its upper end."""
    return next(word for word, top in ALTMAN.items() if min(kappa, 1) <= top)
