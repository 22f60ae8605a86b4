"""What large-sample theory says about a cell, with no simulation."""
