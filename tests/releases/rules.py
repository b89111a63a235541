"""A user's rule, which a pickled graph refers to by name."""


def negated(g, out, x):
    return -g
