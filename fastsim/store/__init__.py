"""The HDF5 file that a run streams into; docs/store.md gives its layout."""
