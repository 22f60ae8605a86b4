"""IRLS finished by the simplex method, for a piecewise linear loss with the lasso or no penalty."""

from fastsim.solve.methods.irls import path_solver

linear_program = path_solver(linear=True)
