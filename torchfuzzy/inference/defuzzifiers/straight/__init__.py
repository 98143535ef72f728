"""The exact forms for output terms with straight edges."""
