"""Compiled random streams, and the noise and matrix entries drawn from them."""
