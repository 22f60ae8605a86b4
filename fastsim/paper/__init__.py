"""The paper's figures and claims, as ordinary studies."""
