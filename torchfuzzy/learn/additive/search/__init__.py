"""The search for rules, on standardised numbers and with no names."""
