"""Fuzzing the readers, from small valid inputs."""
