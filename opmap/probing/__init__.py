"""`opmap probe`: asking a compiler which small change to an operator it would accept.

A format cuts and writes (`formats.operation.Variants`), and a compiler answers (`trials.Prober`).
"""
