"""Which runs a comparison is missing, and the pools that train them."""
