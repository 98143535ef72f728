"""From the trainable vectors to the numbers of the terms, and from the user's units to the inner axes."""
