"""`opmap probe`."""
