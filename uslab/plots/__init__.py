"""The figures of the book, one module a subject, on the common look of `style`.

A function named ``show_...`` draws on the axes that it is given. The others return a new Figure.
"""
