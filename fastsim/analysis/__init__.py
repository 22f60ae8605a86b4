"""Summaries, comparisons, plots and exports of a stored run. Nothing here imports Numba."""
