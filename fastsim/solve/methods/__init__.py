"""The solvers. Each says when its fit is worth checking, and none says that it has converged."""
