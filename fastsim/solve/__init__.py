"""Fitting one problem: the choice of solvers, the driver that runs them, and the check."""
