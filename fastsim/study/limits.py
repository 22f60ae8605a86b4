"""The largest studies that are read. Each limit is checked before anything of that size is made."""

CELLS = 100_000
REPLICATIONS = 10**9
ROWS = 10**8
COLUMNS = 10**7
# Summed over the distinct signals and covariances of a sweep, which are all held in memory.
COLUMNS_IN_ALL = 2 * 10**7
MATRIX_COLUMNS = 10_000
TRACE_LENGTH = 100_000
NAME_LENGTH = 200
STUDY_FILE_BYTES = 4 * 10**6
COVARIANCE_FILE_BYTES = 10**9
CSV_LINES = 1_100_000
CSV_LINE_LENGTH = 5 * 10**6
