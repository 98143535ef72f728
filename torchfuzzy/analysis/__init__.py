"""What a model does on data: predictions, explanations, validation, support and scores."""
