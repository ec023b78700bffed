"""Measures of one trained model. Each keeps the contract in docs/models.md."""
