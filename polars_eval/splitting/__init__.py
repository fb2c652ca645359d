"""Assigning rows to parts and folds, and using an assignment."""
