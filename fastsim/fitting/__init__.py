"""`fit` on a caller's own arrays: its arguments, and the smaller problems that stand in for them."""
