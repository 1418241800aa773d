"""The runs behind `starchoir compare` and `starchoir map`."""
