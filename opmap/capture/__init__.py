"""What runs inside the user's Python, which may be as old as 3.6 and has no opmap. Standard library only."""
