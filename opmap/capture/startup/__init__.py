"""The folder that `opmap run` puts on PYTHONPATH. Whatever is added to it shadows the user's modules."""
