"""Every speed trick. Each gives its reason, and is tested against the stock operation."""
