"""The changes to try on an operator. They come from its schema and its peers; none from a compiler's known limits."""
