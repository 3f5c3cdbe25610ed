"""Asking the real compiler what it would accept."""
