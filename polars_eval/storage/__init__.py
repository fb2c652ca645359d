"""Reading users' files, and writing and reading datasets."""
