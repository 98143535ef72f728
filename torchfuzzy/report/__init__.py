"""A model and a table as one self-contained HTML page: see :func:`torchfuzzy.report.page.render`."""
