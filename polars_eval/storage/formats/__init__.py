"""One reader per file format. Each gives a file's columns, and its rows as they are written."""
