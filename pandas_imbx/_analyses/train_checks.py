"""Does the frame that a model was trained on hold its columns as the frame under test does?"""

import numpy as np

from pandas_imbx._analyses import distributions
from pandas_imbx._analyses.distributions import class_weights, drawn_values
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, training_rows
from pandas_imbx._errors import quote, warn

# A share of the rows. Doubling a lognormal amount of unit spread moves 0.27 of them.
_FAR_APART, _BY_CHANCE = 0.25, 1e-4
_MOST_NAMED = 5
_CONSEQUENCE = (
    "Our models learn from train, so our figures may be too low. Prepare both frames alike."
)


def warn_of_unlike_columns(reading: Reading) -> list[str]:
    """The warnings, to be kept as notes."""
    here, there, trained = reading.table, reading.train, training_rows(reading)
    if there is None or trained is None:
        return []
    tested, columns = draw_sample(reading).drawn, here.columns
    shares = [table.classes.counts / table.classes.counts.sum() for table in (here, there)]
    allowance = np.abs(shares[0] - shares[1]).sum() / 2
    together = distributions.rows_per_group(trained, there.classes.counts.sum())
    dates = list(columns.dates_among(trained.numeric))  # Later rows may well have later dates.

    notes = []
    for place in np.setdiff1d(np.union1d(columns.numeric, columns.nominal), dates).tolist():
        before = distributions.summarise(
            drawn_values(trained, there, place), class_weights(trained, there)
        )
        values, weights = drawn_values(tested, here, place), class_weights(tested, here)
        for shift in distributions.shifts(before, values, weights, together, allowance):
            if shift.size > _FAR_APART and shift.pvalue < _BY_CHANCE:
                finding = (
                    f"In train, {quote(columns.names[place])} {shift.was}; here it {shift.now}."
                )
                notes.append(" ".join(filter(None, [finding, shift.meaning, _CONSEQUENCE])))
                break
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"{len(notes) - _MOST_NAMED:,} more columns differ in such ways."]
    for note in notes:
        warn(note)
    return notes
