"""PyTorch's spellings, and ours. Using one of theirs raises an error that gives ours."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_ON_TENSORS = {
    "view": "x.reshape(shape)",
    "view_as reshape_as": "x.reshape(other.shape)",
    "unsqueeze": "x.expand_dims(axis)",
    "permute": "x.transpose(axes)",
    "t": "x.T",
    "expand expand_as": "autograd.broadcast_to(x, shape)",
    "repeat": "np.tile(x, counts)",
    "split chunk": "np.split(x, sections, axis)",
    "unbind": "list(autograd.moveaxis(x, axis, 0))",
    "gather": "np.take_along_axis(x, index, axis)",
    "masked_fill masked_fill_": "autograd.where(mask, value, x)",
    "clamp clamp_": "x.clip(min, max)",
    "pow": "x ** power",
    "square": "x * x",
    "rsqrt": "x ** -0.5",
    "mm bmm matmul": "x @ other",
    "eq": "x == other",
    "tril triu": "np.tril(x) or np.triu(x)",
    "topk sort": "np.sort(x) or x.argsort()",
    "dim": "x.ndim",
    "numel nelement": "x.size",
    "clone": "x.copy()",
    "float": "x.astype(np.float32)",
    "double": "x.astype(np.float64)",
    "long int": "x.astype(np.int64)",
    "bool": "x.astype(bool)",
    "to type type_as": "x.astype(dtype); there are no devices",
    "cpu cuda device contiguous": "x alone, as there are no devices or layouts to choose",
    "requires_grad_": "x.requires_grad = True",
    "retain_grad": "x.grad alone, as inner nodes keep their gradients",
    "grad_fn": "x.primitive",
    "zero_ fill_ copy_": "x.assign(value), or for a gradient, x.grad = None",
    "add_ sub_ mul_ div_": "x.assign(x + other), or `x += other` under no_grad()",
    "detach_": "x = x.detach()",
    "normal_ uniform_": "nn.init.normal(x) or nn.init.uniform(x)",
}
_ON_MODULES = {
    "to float double": "model.astype(dtype); there are no devices",
    "cpu cuda": "the model alone, as there are no devices",
    "register_buffer": "self.name = autograd.Tensor(value)",
    "register_parameter add_module": "self.name = value",
    "register_forward_hook register_full_backward_hook": "`with nn.record(model) as outputs:`",
    "apply": "`for module in model.modules():`",
    "requires_grad_": "`for p in model.parameters(): p.requires_grad = False`",
}
_IN_AUTOGRAD = {
    "tensor from_numpy": "autograd.Tensor(data)",
    "zeros ones full arange eye linspace": "NumPy's function, inside autograd.Tensor(...)",
    "zeros_like ones_like tril triu split": "NumPy's function, which takes tensors",
    "randn": "autograd.random.normal(shape)",
    "rand": "autograd.random.uniform(shape)",
    "randint": "autograd.random.randint(low, high, shape)",
    "randperm": "autograd.random.permutation(count)",
    "multinomial": "autograd.random.categorical(logits)",
    "cat": "autograd.concatenate(tensors, axis)",
    "unsqueeze": "autograd.expand_dims(x, axis)",
    "clamp": "autograd.clip(x, min, max)",
    "mm bmm": "a @ b",
    "inference_mode": "autograd.no_grad()",
    "set_detect_anomaly": "`with autograd.detect_anomaly():`",
    "Function": "autograd.primitive(forward, rule)",
    "jacrev jacfwd": "autograd.jacobian(f)",
    "save load": "nn.save(model, path) and nn.load(model, path)",
}
_IN_NN = {
    "CrossEntropyLoss": "the function nn.cross_entropy",
    "NLLLoss": "the function nn.cross_entropy, on the logits",
    "MSELoss": "the function nn.mse_loss",
    "L1Loss l1_loss": "the function nn.mae_loss",
    "HuberLoss SmoothL1Loss": "the function nn.huber_loss",
    "BCELoss": "the function nn.binary_cross_entropy",
    "BCEWithLogitsLoss": "the function nn.binary_cross_entropy_with_logits",
    "ModuleList ParameterList": "a plain list",
    "ModuleDict ParameterDict": "a plain dict",
    "LogSoftmax": "x.log_softmax()",
    "functional": "functions such as autograd.relu and nn.cross_entropy",
    "utils": "optim.clip_grad_norm(parameters, max_norm), and nn.fit for batches",
}
_IN_OPTIM = {"lr_scheduler": "the schedule itself, such as optim.StepLR"}
_KEYWORDS = {"dim": "axis", "dims": "axes", "keepdim": "keepdims"}

SPELLINGS = {
    owner: {name: ours for names, ours in table.items() for name in names.split()}
    for owner, table in [
        ("Tensor", _ON_TENSORS),
        ("Module", _ON_MODULES),
        ("autograd", _IN_AUTOGRAD),
        ("nn", _IN_NN),
        ("optim", _IN_OPTIM),
    ]
}


def no_such_name(owner: str, name: str) -> AttributeError:
    """The error for a name that a package or a class lacks. It gives ours for one of PyTorch's."""
    if ours := SPELLINGS[owner].get(name):
        return AttributeError(f"{owner}.{name} is PyTorch's spelling. In glassgrad, use {ours}")
    return AttributeError(f"module {owner!r} has no attribute {name!r}")


class _Missing:
    """An attribute that only raises. An instance may still have one of its own by that name."""

    def __init__(self, owner: str, name: str) -> None:
        self._names = owner, name

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        if instance is None:
            return self
        raise no_such_name(*self._names)


def explain_spellings(kind: type) -> None:
    """Have `Tensor` or `Module` answer PyTorch's attributes and keywords with ours."""
    for name, member in list(vars(kind).items()):
        if inspect.isfunction(member) and {"axis", "axes"} & {*member.__code__.co_varnames}:
            setattr(kind, name, method := explaining_keywords(member))
            method.__module__, method.__qualname__ = kind.__module__, f"{kind.__name__}.{name}"
    for name in SPELLINGS[kind.__name__]:
        setattr(kind, name, _Missing(kind.__name__, name))


def explaining_keywords(function: F) -> F:
    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name in _KEYWORDS:
                raise TypeError(f"{name}= is PyTorch's spelling. Here, write {_KEYWORDS[name]}=")
        return function(*args, **kwargs)

    return cast(F, checked)


class Size(int):
    """`x.size`: a plain number to all the world, but one that can explain `x.size(0)`."""

    __slots__ = ()

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "x.size(0) and x.size() are PyTorch's spellings. In glassgrad, use x.shape[0] and "
            "x.shape; x.size is the number of elements"
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """Only a real int leaves a float32 array float32."""
        return getattr(ufunc, method)(
            *[int(x) if type(x) is Size else x for x in inputs], **options
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)
