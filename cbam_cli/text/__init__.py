"""Text for people: words and tables. Whatever a user typed stays text in each."""
