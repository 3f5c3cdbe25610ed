"""The parts of the hook. They run in the application's Python, so they use the standard library only."""
