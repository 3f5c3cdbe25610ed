"""`opmap fix` for ONNX: the rewrite rules, and what applies, proves and saves them. It needs the extra `fix`."""
