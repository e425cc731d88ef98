"""The interactive parts of the book, one module a subject."""
