"""One reader for each file format, all giving Arrow tables."""
