"""A report: who rated their health as poor in the RAND Health Insurance Experiment?"""

from statsmodels.datasets import randhie

import pandas_imbx  # noqa: F401  (registers df.imbx)

# The two columns dropped are the other answers to the same question.
df = randhie.load_pandas().data.drop(columns=["hlthg", "hlthf"])
# The table has no key, but a household's rows follow each other and share its plan.
household = df[["lncoins", "lpi", "fmde"]].diff().ne(0).any(axis=1).cumsum()

print(df.imbx.report("hlthp", groups=household))
