"""What each command prints. ``app`` imports one when it runs."""
