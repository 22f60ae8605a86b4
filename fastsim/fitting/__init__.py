"""Fits to given arrays: `fit`, the smaller problems that stand in for one, and selection."""
