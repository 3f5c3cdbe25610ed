"""Two graphs in, mapping out. A compiler chooses the matcher, and passes in what is peculiar to it."""
