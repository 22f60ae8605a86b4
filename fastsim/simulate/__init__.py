"""Running a study: one replication, blocks of them, and the workers that compute them."""
