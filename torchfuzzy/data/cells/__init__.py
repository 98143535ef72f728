"""Text cells as numbers, dates or labels."""
