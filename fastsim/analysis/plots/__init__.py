"""Figures, drawn without pyplot so that they leave no global state behind."""
