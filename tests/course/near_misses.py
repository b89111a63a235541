"""Answers that are nearly right, and that each exercise's check must reject.

By notebook number, a list for each exercise. A pair replaces one piece of the solution by another.
"""

RECURSIVE_ORDER = """
    def visit(number):
        found.add(number)
        for start, _ in number.arrows:
            visit(start)

    visit(output)
    while False:"""

NEAR_MISSES = {
    1: [
        [("[10.0, 10.0], -15.0", "[1.0, 1.0], -1.5"), ("-15.0", "-5.0")],
        [("np.log(0.8 / 0.2)", "0.8"), ("0.8 / 0.2", "0.2 / 0.8"), ("np.log", "np.log2")],
        [
            ("features = ", "features = cancer.data  # "),
            (".std(axis=0)", ".std(axis=0)\nfeatures = features[:, 1:]"),
        ],
    ],
    2: [
        [("-1.0]", "-1.0, 1.0]"), (", -1.0]", "]"), ("0.248", "0.249"), ("]", "][::-1]")],
        [(" * x\n", "\n"), ("h + w *", "h +"), ("h + w", "h * w")],
        [('["f"', '["x", "f"'), ('"r", "q"', '"q", "r"'), ('"p"]', '"p", "f"]'), ("]", "][::-1]")],
    ],
    3: [
        [("g / (3", "1 / (3"), ("out**2", "x**2")],
        [("g * a / out", "a / out"), ("g * b / out", "g * a / out")],
        [("+=", "="), ("rule(gradients[node]", "rule(1.0")],
    ],
    4: [
        [("-2.0", "-1.0"), ("-1.0]", "1.0]")],
        [(" + second.bias", ""), ("+ second.bias", "- second.bias")],
        [(" + x2**2", ""), ("x1**2 + x2**2", "(x1 + x2) ** 2")],
    ],
    5: [
        [("10.0, 3.0", "3.0, 10.0"), ("3.0", "2.5")],
        [
            ("probabilities - one_hot", "one_hot - probabilities"),
            ("- one_hot", "* one_hot - one_hot"),
        ],
        [("error - 0.5", "error"), ("<= 1", "<= 2"), ("<= 1", "<= 0.5"), (".mean()", ".sum()")],
    ],
    6: [
        [("0.2", "0.1"), ("0.2", "0.4")],
        [("s) + 1e-8", "s + 1e-8)"), (" + 1e-8", ""), ("0.99 * s + 0.01", "0.9 * s + 0.1")],
        [("0.95", "0.7"), ("0.95", "0.999")],
    ],
    7: [
        [("np.sqrt", ""), ("200", "250"), ("200", "50"), ("2 /", "1 /")],
        [("deep(6", "deep(5"), ("xavier_normal", "normal")],
        [(" + 1e-5", ""), (" + 1e-5)", ") + 1e-5"), ("var(axis=0", "var(axis=0, ddof=1")],
    ],
    8: [
        [
            ("layer.weight**2", "abs(layer.weight)"),
            ("in model", "in model[:-1]"),
            ("layer.weight", "layer.weight.data"),
            (".sum()", ".sum() + (layer.bias**2).sum()"),
        ],
        [("1 - 0.3", "0.3"), ("1 - 0.3", "1 / 0.7")],
        [("[-2:]", "[-3:]"), ("[-2:]", "[:2]"), ("[-2:]", "[[-1, -3]]"), ("[-2:]", "[[-2, -3]]")],
    ],
    9: [
        [(" + 1)", ")"), ("(16 + 1)", "16")],
        [(".std(", ".mean("), (".std(", ".var("), ("abs(outgoing)", "outgoing")],
        [("()", "(10,)"), ("()", "(64, 10)")],
    ],
    10: [
        [("-x)", "0)"), ("x > 0", "x > 1"), ("autograd.where(x > 0, x, -x)", "x if x > 0 else -x")],
        [("0.4", "0.5"), ("nn.prune(model, x, keep=0.4)", "nn.MLP([64, 1, 10])")],
        [("(-1, 0, 1)", "(-1, 0, 0)"), ("(-1, 0, 1)", "(1, 1, 1)")],
    ],
    11: [
        [("(a, b.value), (b, a.value)", "(a, a.value), (b, b.value)"), (", (b, a.value)", "")],
        [("(n - 1)", "n"), ("n * a.value ** (n - 1)", "2 * a.value"), ("out**2", "a.value**2")],
        [
            ("reverse=True", "reverse=False"),
            ("number.serial", "number.value"),
            ("    while waiting:", RECURSIVE_ORDER),
        ],
        [("+=", "="), ("gradient[number] * ", ""), ("in order:", "in reversed(order):")],
        [("value - rate", "value + rate"), ("rate * ", ""), ("Number(w.value -", "(w -")],
    ],
    12: [
        [("@ table", "@ table.data"), ("index, len", "index - 1, len")],
        [("output**2", "output"), ("output**2", "np.tanh(output) ** 2"), ("gradient * ", "")],
        [("logits / temperature)", "logits) / temperature"), (" / ", " * ")],
    ],
    13: [
        [("22 - 5", "20 - 5"), (" + 1)", ")"), ("3 * 5 * 5", "5 * 5")],
        [("* weights", "@ weights"), ("* weights", "* weights[::-1, ::-1]"), (".sum", ".mean")],
        [("+ 4", "+ 5"), ("3 * 2", "3")],
    ],
    14: [
        [("np.ceil", "np.floor"), ("np.ceil", "1 + np.ceil")],
        [("g.tanh", "g.sigmoid"), ("new_c.tanh", "c.tanh"), ("new_c.tanh()", "new_c")],
        [
            ("max(length, limit)", "length"),
            ("max(length", "max(np.linalg.norm(g)"),
            ("np.sqrt", ""),
        ],
    ],
    15: [
        [("-np.inf", "0"), (" ** 0.5", ""), ("k.shape[1]", "len(k)"), ("bool)", "bool).T")],
        [("10 * ", ""), ("k=-1", "k=1")],
        [("A.T", "A"), ("A.T @ G", "G @ A.T")],
    ],
}
