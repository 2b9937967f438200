"""Text, HTML and plots, from results alone. Importing it lets results show themselves."""

from pandas_imbx._display import html, report, result_plots, text  # noqa: F401  (two register)
from pandas_imbx._display.outlines import outline
from pandas_imbx._results.base import Result, as_html, as_page, as_text

as_text.register(Result, lambda result: text.render(outline(result)))
as_html.register(Result, lambda result: html.render(outline(result)))
as_page.register(Result, lambda result: html.page(as_html(result)))
