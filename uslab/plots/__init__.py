"""The figures of the book, one module a subject. Each function returns a matplotlib Figure."""
