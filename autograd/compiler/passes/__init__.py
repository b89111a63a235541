"""Rewrites of a program. Each takes a program and gives one that computes the same."""
