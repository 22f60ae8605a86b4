"""`fit` on a caller's own arrays: its checks, its shortcuts and its ladder of solvers."""
