"""The matrix X as solvers see it: products with a drawn, lazily revealed or given matrix."""
