"""`opmap fix`: a search over real builds for proven rewrites. It knows no format or compiler.

A format takes part by implementing `formats/editing.py`.
"""
