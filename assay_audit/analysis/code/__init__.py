"""What a model's code does with each record."""
