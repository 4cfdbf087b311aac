"""The networks that blocks are put into, one to a file. Each maps images to what the head reads."""
