"""What people read: tables, sentences, figures, pages and progress."""
