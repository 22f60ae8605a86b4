"""The data-generating model in plain NumPy: noise laws, covariances and signals."""
