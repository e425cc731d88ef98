"""The book's machinery: what a notebook records, and the commands that run, report and verify it."""
