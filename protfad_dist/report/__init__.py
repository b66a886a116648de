"""What people read: summaries, figures and HTML pages."""
