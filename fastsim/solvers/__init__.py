"""Solvers of min (1/n) Σ L(responseᵢ − xᵢᵀb) + λR(b), all with one signature."""
