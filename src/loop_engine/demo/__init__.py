"""`loops demo`: a small fleet on disk, and a night of real jobs on it."""
