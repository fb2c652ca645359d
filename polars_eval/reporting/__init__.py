"""One self-contained HTML page about a dataset, or about predictions."""
