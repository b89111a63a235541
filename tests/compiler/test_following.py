"""A compiled function follows Python's state, wherever that is kept."""

import argparse
import array
import collections
import contextlib
import contextvars
import ctypes
import dataclasses
import dis
import enum
import functools
import operator
import os
import sys
import threading
import types
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from autograd.compiler.capture.naming import CLASSIFIED

X = np.array([1.0, -2.0, 3.0])
K = 2.0
CASES = {}


def case(make):
    """`make` gives a function of no arguments that returns a number, then ways to change that."""
    CASES[make.__name__] = make


def setting(owner, name, value=3.0):
    return lambda: setattr(owner, name, value)


def putting(owner, key, value=3.0):
    return lambda: operator.setitem(owner, key, value)


def next_k():
    globals()["K"] += 1


class Holder:
    def __init__(self, k=2.0):
        self.k = k


@case
def edited_code():
    def helper():
        return 2.0

    return lambda: helper(), setting(helper, "__code__", (lambda: 3.0).__code__)


@case
def defaults():
    def helper(a=2.0, *, b=1.0):
        return a * b

    changes = setting(helper, "__defaults__", (3.0,)), putting(helper.__kwdefaults__, "b")
    return helper, *changes, setting(helper, "__kwdefaults__", {"b": 7.0})


@case
def overrides():
    class Base(nn.Module):
        def forward(self):
            return self.factor()

        def factor(self):
            return 2.0

    class Middle(Base):
        pass

    class Child(Middle):
        pass

    class Other(Base):
        def forward(self):
            return 9.0

    model = Child()
    return (
        model,
        setting(Base.factor, "__code__", (lambda self: 1.0).__code__),
        setting(Middle, "factor", lambda self: 3.0),
        setting(Child, "factor", lambda self: 4.0),
        setting(model, "factor", lambda: 5.0),
        setting(Child, "forward", lambda self: 6.0),
        setting(Child, "__call__", lambda self: 7.0),
        setting(model, "__class__", Other),
    )


@case
def through_super():
    class Base:
        def penalty(self):
            return K

    class Child(Base):
        def __call__(self):
            return super().penalty()

    return Child(), next_k, setting(Base, "penalty", lambda self: -1.0)


@case
def dict_subclass():
    class Config(dict):
        pass

    config = Config(a=1.0)
    config.k = 2.0
    return lambda c=config: c.k * c["a"], setting(config, "k"), putting(config, "a")


@case
def dict_read_by_attribute():
    class Config(dict):
        __getattr__ = dict.__getitem__

    config = Config(k=2.0)
    return lambda: config.k, putting(config, "k")


@case
def function_attribute():
    def helper():
        return helper.k * getattr(helper, "late", 1.0)

    helper.k = 2.0
    return helper, setting(helper, "k"), setting(helper, "late")


@case
def thread_local():
    local = threading.local()
    local.k = 2.0
    return lambda: local.k * getattr(local, "b", 1), setting(local, "k"), setting(local, "b")


@case
def context_variable():
    first, second = contextvars.ContextVar("a", default=2.0), contextvars.ContextVar("b")
    return lambda: first.get() * second.get(1.0), lambda: first.set(3.0), lambda: second.set(5.0)


@case
def weak_references():
    a, b, c = Holder(), Holder(), Holder()
    ref, proxy, table = weakref.ref(a), weakref.proxy(b), weakref.WeakValueDictionary(c=c)
    return lambda: ref().k * proxy.k * table["c"].k, *[setting(x, "k") for x in (a, b, c)]


@case
def match_statement():
    @dataclasses.dataclass
    class Config:
        first: float
        second: float

    config = Config(1.0, 2.0)

    def read():
        match config:
            case Config(second=value):
                return value

    return read, setting(config, "second")


@case
def match_by_position():
    config = dataclasses.make_dataclass("Config", ["k"])(2.0)
    kind = type(config)

    def read():
        match config:
            case kind(value):
                return value

    return read, setting(config, "k")


@case
def computed_names():
    holder, other, name = Holder(), Holder(), "k"
    get = operator.attrgetter("k")
    return lambda: getattr(holder, name) * get(other), setting(holder, "k"), setting(other, "k")


@case
def stored_getter():
    holder, get = Holder(), operator.attrgetter("k")
    return lambda: get(holder), setting(holder, "k")


@case
def whole_objects():
    options, config = argparse.Namespace(k=2.0), dataclasses.make_dataclass("C", ["a"])(1.0)
    return (
        lambda: sum(vars(options).values()) * dataclasses.astuple(config)[0],
        *(setting(options, "k"), setting(options, "new"), setting(config, "a")),
    )


@case
def format_string():
    holder = Holder()
    return lambda: float("{0.k}".format(holder)), setting(holder, "k")  # noqa: UP030, UP032


@case
def compared_dataclasses():
    @dataclasses.dataclass
    class Config:
        k: float

    config, usual = Config(2.0), Config(2.0)
    return lambda: 1 + (config == usual), setting(config, "k")


@case
def slots_and_properties():
    class Slotted:
        __slots__ = ("_k", "late")
        shared = 1.0

        @property
        def k(self):
            return self._k * self.of_class() * getattr(self, "late", 1)

        @classmethod
        def of_class(cls):
            return cls.shared * cls.plain()

        @staticmethod
        def plain():
            return K

    thing = Slotted()
    thing._k = 2.0
    changes = setting(thing, "_k"), setting(thing, "late"), setting(Slotted, "shared"), next_k
    return lambda: thing.k, *changes


@case
def cached_property():
    class Lazy(Holder):
        @functools.cached_property
        def double(self):
            return 2 * self.k

    lazy = Lazy()
    return lambda: lazy.double, lambda: (setting(lazy, "k")(), delattr(lazy, "double"))


@case
def descriptor():
    class Setting(Holder):
        def __get__(self, instance, owner):
            return self.k

    class Config:
        rate = Setting()

    config = Config()
    return lambda: config.rate, setting(vars(Config)["rate"], "k")


@case
def made_inside():
    class Helper:
        def __init__(self):
            self.k = K

    return lambda: Helper().k, next_k


@case
def containers():
    queue, members, counts = collections.deque([1.0]), {1}, collections.Counter(a=1)
    user, chain = collections.UserDict(k=2.0), collections.ChainMap({}, {"k": 2.0})
    plain = {"k": 2.0}
    view, frozen = plain.values(), types.MappingProxyType(plain)

    def read():
        return sum(queue) + len(members) + counts["b"] + user["k"] + chain["k"] + frozen["k"]

    return (
        lambda: read() + sum(view),
        *(lambda: queue.append(1.0), lambda: members.add(2), putting(counts, "b")),
        *(putting(user, "k"), putting(chain, "k"), putting(plain, "k"), putting(plain, "new")),
    )


@case
def length_of_a_long_list():
    data = [0.0] * 300_000
    return lambda: 1 + len(data) % 2, data.pop


@case
def order_of_a_dict():
    table = {"a": 1.0, "b": 2.0}
    return lambda: next(iter(table.values())), lambda: table.update(a=table.pop("a"))


@case
def buffers():
    numbers, raw, cell = array.array("d", [2.0]), bytearray(b"a"), ctypes.c_double(2.0)
    objects, masked = np.array([Holder()]), np.ma.array([1.0, 2.0], mask=[False, False])
    return (
        lambda: numbers[0] + raw[0] + cell.value + objects[0].k + masked.sum(),
        *(putting(numbers, 0), putting(raw, 0, 1), setting(cell, "value")),
        *(setting(objects[0], "k"), putting(masked, 0, np.ma.masked)),
    )


@case
def enum_member():
    kind = enum.Enum("Kind", {"A": 2.0, "B": 3.0})
    holder = Holder(kind.A)
    return lambda: holder.k.value, setting(holder, "k", kind.B)


@case
def decorated():
    @contextlib.contextmanager
    def scaled():
        yield K

    @functools.singledispatch
    def dispatched(x):
        return holder.k

    @autograd.no_grad()
    def read():
        with scaled() as k:
            return k * dispatched(1)

    holder = Holder()
    return read, next_k, setting(holder, "k"), lambda: dispatched.register(int)(lambda x: 7.0)


@case
def partial():
    function = functools.partial(lambda a, k: a[0] * k, [1.0], k=2.0)
    return function, putting(function.keywords, "k"), putting(function.args[0], 0)


@case
def imported_inside():
    module = sys.modules["settings_of_a_test"] = types.ModuleType("settings_of_a_test")
    module.a = module.b = 2.0

    def read():
        import settings_of_a_test
        from settings_of_a_test import b

        return settings_of_a_test.a * b

    return read, setting(module, "a"), setting(module, "b")


@case
def environment():
    os.environ["GLASSGRAD_TEST"] = "2"
    return lambda: float(os.environ["GLASSGRAD_TEST"]), putting(os.environ, "GLASSGRAD_TEST", "3")


@case
def an_event():
    event = threading.Event()
    return lambda: 1 + event.is_set(), event.set


@case
def tensor_subclass():
    class Scaled(Tensor):
        def factor(self):
            return self.k

    tensor = Scaled(1.0)
    tensor.k = 2.0
    return lambda: tensor.factor(), setting(tensor, "k")


@case
def rule_of_a_primitive():
    holder = Holder()
    operation = autograd.primitive(lambda x: x, lambda g, out, x: g * holder.k)
    return lambda: autograd.grad(operation)(1.0), setting(holder, "k")


@case
def long_lists():
    rows = [[Tensor(1.0) for _ in range(20)] for _ in range(20)]
    twin = Tensor(1.0)
    return (
        lambda: sum(sum(row) for row in rows),
        lambda: (putting(rows[3], 4, twin)(), twin.assign(1.0), rows[0][0].assign(0.0)),
        lambda: twin.assign(5.0),  # it was equal to the tensor that it replaced
        putting(rows[5], 6),
        putting(rows, 7, [Tensor(2.0)] * 20),
        lambda: rows[8].pop(),
    )


@case
def refitted_scaler():
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler().fit([[1.0], [2.0]])
    model = SimpleNamespace(scaler=scaler)
    return lambda m=model: m.scaler.mean_[0], lambda: scaler.fit([[5.0], [9.0]])


@case
def method_of_a_library():
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler()
    pipeline = pytest.importorskip("sklearn.pipeline").make_pipeline(scaler).fit([[1.0], [2.0]])
    return lambda: pipeline.transform([[0.0]]).item(), lambda: pipeline.fit([[5.0], [9.0]])


@case
def table():
    frame = pytest.importorskip("pandas").DataFrame({"k": [2.0], "name": ["a"]})
    return lambda: frame["k"].sum(), putting(frame, "k")


@pytest.mark.parametrize("name", CASES)
def test_each_change_is_followed(name):
    read, *changes = CASES[name]()
    compiled = autograd.compile(lambda x: x * read(), backend="numpy")
    before = compiled(X).numpy()
    for change in changes:
        program = compiled.program
        assert_allclose(compiled(X), before)
        assert compiled.program is program
        change()
        after = compiled(X).numpy()
        assert_allclose(after, (Tensor(X) * read()).detach())
        assert not np.allclose(after, before)
        before = after


def test_a_patched_layer_is_followed(monkeypatch):
    compiled = autograd.compile(nn.Sequential(nn.ReLU()), backend="numpy")
    assert_allclose(compiled(X), [1, 0, 3])
    monkeypatch.setattr(nn.ReLU, "forward", lambda self, x: x * K)
    assert_allclose(compiled(X), X * K)
    next_k()
    assert_allclose(compiled(X), X * K)


def test_a_number_of_another_type_is_followed_in_a_long_list():
    factors = [1] * 500
    compiled = autograd.compile(lambda x: x * factors[len(factors) // 2], backend="numpy")
    assert compiled(np.arange(3)).dtype.kind == "i"
    factors[250] = 1.0
    assert compiled(np.arange(3)).dtype.kind == "f"


def test_what_is_never_read_causes_no_trace():
    class Scale(nn.Module):
        def __init__(self):
            self.config, self.batches = Holder(), iter([1])

        def forward(self, x):
            return x * self.config.k

    model = Scale()
    compiled = autograd.compile(model, backend="numpy")
    compiled(X)
    program = compiled.program
    model.note, model.config.epoch, Scale.author = "text", 3, "someone"
    model.config.k = float("2")
    compiled(X)
    assert compiled.program is program


# These work on the stack, on locals and on the flow of control. What they do to an object, they do
# through its special methods, which are followed.
NAMELESS = """
    ASYNC_GEN_WRAP BEFORE_ASYNC_WITH BEFORE_WITH BINARY_OP BINARY_SLICE BINARY_SUBSCR
    BUILD_CONST_KEY_MAP BUILD_INTERPOLATION BUILD_LIST BUILD_MAP BUILD_SET BUILD_SLICE BUILD_STRING
    BUILD_TEMPLATE BUILD_TUPLE CACHE CALL CALL_FUNCTION_EX CALL_INTRINSIC_1 CALL_INTRINSIC_2 CALL_KW
    CHECK_EG_MATCH CHECK_EXC_MATCH CLEANUP_THROW COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY
    COPY_FREE_VARS DELETE_FAST DELETE_SUBSCR DICT_MERGE DICT_UPDATE END_ASYNC_FOR END_FOR END_SEND
    ENTER_EXECUTOR EXIT_INIT_CHECK EXTENDED_ARG FORMAT_SIMPLE FORMAT_VALUE FORMAT_WITH_SPEC FOR_ITER
    GET_AITER GET_ANEXT GET_AWAITABLE GET_ITER GET_LEN GET_YIELD_FROM_ITER IMPORT_STAR
    INTERPRETER_EXIT IS_OP JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD
    JUMP_IF_FALSE_OR_POP JUMP_IF_TRUE_OR_POP KW_NAMES LIST_APPEND LIST_EXTEND LIST_TO_TUPLE
    LOAD_ASSERTION_ERROR LOAD_BUILD_CLASS LOAD_COMMON_CONSTANT LOAD_CONST LOAD_FAST
    LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK
    LOAD_FAST_LOAD_FAST LOAD_LOCALS LOAD_SMALL_INT LOAD_SPECIAL MAKE_FUNCTION MAP_ADD MATCH_KEYS
    MATCH_MAPPING MATCH_SEQUENCE NOP NOT_TAKEN POP_EXCEPT POP_ITER POP_JUMP_BACKWARD_IF_FALSE
    POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE POP_JUMP_BACKWARD_IF_TRUE
    POP_JUMP_FORWARD_IF_FALSE POP_JUMP_FORWARD_IF_NONE POP_JUMP_FORWARD_IF_NOT_NONE
    POP_JUMP_FORWARD_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE
    POP_JUMP_IF_TRUE POP_TOP PRECALL PREP_RERAISE_STAR PRINT_EXPR PUSH_EXC_INFO PUSH_NULL
    RAISE_VARARGS RERAISE RESERVED RESUME RETURN_CONST RETURN_GENERATOR RETURN_VALUE SEND
    SETUP_ANNOTATIONS SET_ADD SET_FUNCTION_ATTRIBUTE SET_UPDATE STORE_FAST STORE_FAST_LOAD_FAST
    STORE_FAST_STORE_FAST STORE_SLICE STORE_SUBSCR SWAP TO_BOOL TRACE_RECORD UNARY_INVERT
    UNARY_NEGATIVE UNARY_NOT UNARY_POSITIVE UNPACK_EX UNPACK_SEQUENCE WITH_EXCEPT_START YIELD_VALUE
"""


def test_every_opcode_of_this_python_is_classified():
    real = {name for name, code in dis.opmap.items() if code < 256 and "INSTRUMENTED" not in name}
    assert real - CLASSIFIED - set(NAMELESS.split()) == set()
    taking_names = {dis.opname[code] for code in (*dis.hasname, *dis.hasfree)}
    assert taking_names & real <= CLASSIFIED
