"""Simulated tissue with a known truth."""
