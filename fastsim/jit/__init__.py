"""Compilation, caching and the numerical primitives that every kernel shares."""
