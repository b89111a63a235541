"""Finds out what a function does, and which Python values that depends on."""
