"""What is searched, with ranges and starting points."""
