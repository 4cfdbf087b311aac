"""Statistics, tables, figures and the report, from records read as plain JSON."""
