"""Which rows are compared, and what may be claimed of them."""
