"""Builds the site from the README, the pages here, the docstrings and the tour."""

project = "pandas-imbx"
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "examples/tour.ipynb"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project

myst_heading_anchors = 3
myst_enable_extensions = ["deflist"]
nb_execution_mode = "off"  # The tour keeps its outputs, and a test runs it.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
