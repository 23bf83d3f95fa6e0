"""A numba type for the numbers of one register, whose operators are vector instructions.

Comparisons give 0 or 1, and anything but 0 is true. A plain number stands for all lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from assay_audit.model.solve.tape import LANES

type Lanes = Any
type Machine = Any
"""A record of `layout.MACHINE`."""

OPTIONS = {"error_model": "numpy", "_nrt": False}
_VECTOR, _BITS = (ir.VectorType(each, LANES) for each in (ir.DoubleType(), ir.IntType(64)))
_INDEX = ir.IntType(32)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """For a function that only compiled code calls."""
    return cast(F, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _all(value: float, kind: Any = _VECTOR) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(
        _all(0), context.cast(builder, value, kind, types.float64), _INDEX(0)
    )
    return builder.shuffle_vector(first, first, _all(0, ir.VectorType(_INDEX, LANES)))


def _define(function: Any, build: Callable[..., Any], result: Any = _LANES) -> Any:
    """Give an operator, or a name, the instructions that `build` makes of vectors."""
    count = build.__code__.co_argcount - 1
    is_new = function.__module__ == __name__

    def typed(*kinds: Any) -> Any:
        known = all(x == _LANES or isinstance(x, types.Number | types.Boolean) for x in kinds)
        return result if known and (is_new or _LANES in kinds) else None

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return build(builder, *(_vector(context, builder, *pair) for pair in pairs))

    typers = (lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c))
    type_callable(function)(lambda _: typers[count - 1])
    kinds = [(types.Any,) * count] if is_new else [(_LanesType,)]
    if not is_new and count == 2:
        kinds = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for each in kinds:
        lower_builtin(function, *each)(lowered)
    return function


def _named(build: Callable[..., Any], result: Any = _LANES) -> Callable[..., Any]:
    return cast(Callable[..., Any], _define(lambda *_: NotImplemented, build, result))


def _truth(builder: Any, value: Any) -> Any:
    return builder.fcmp_unordered("!=", value, _all(0))


def _number(builder: Any, truth: Any) -> Any:
    return builder.select(truth, _all(1), _all(0))


def _llvm(name: str) -> Callable[[Any, Any], Any]:
    def build(builder: Any, value: Any) -> Any:
        kind, full = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), [value])

    return build


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b)


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    order = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
    return lambda builder, a, b: _number(builder, getattr(builder, order)(sign, a, b))


def _logic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda c, a, b: _number(c, getattr(c, instruction)(_truth(c, a), _truth(c, b)))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _comparison(_sign))
for _each in (operator.and_, operator.iand):
    _define(_each, _logic("and_"))
for _each in (operator.or_, operator.ior):
    _define(_each, _logic("or_"))
_define(operator.invert, lambda c, a: _number(c, c.not_(_truth(c, a))))
_define(operator.neg, lambda c, a: c.fmul(a, _all(-1)))


def _mask(builder: Any, value: Any) -> Any:
    return builder.bitcast(_truth(builder, value), ir.IntType(LANES))


def _bits(change: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return _named(lambda c, a: c.bitcast(change(c, c.bitcast(a, _BITS)), _VECTOR))


lanes = _named(lambda _, a: a)
where = _named(lambda c, test, a, b: c.select(_truth(c, test), a, b))
absolute, sqrt, floor, ceil, trunc = (
    _named(_llvm(name)) for name in ("fabs", "sqrt", "floor", "ceil", "trunc")
)
larger = _named(lambda c, a, b: c.select(c.fcmp_ordered(">", b, a), b, a))
"""The first, if either is no number. So too `smaller`."""
smaller = _named(lambda c, a, b: c.select(c.fcmp_ordered("<", b, a), b, a))
finite = _named(lambda c, a: _number(c, c.fcmp_ordered("==", c.fsub(a, a), _all(0))))
some = _named(lambda c, a: c.icmp_unsigned("!=", _mask(c, a), ir.IntType(LANES)(0)), types.boolean)
count = _named(lambda c, a: c.zext(c.ctpop(_mask(c, a)), ir.IntType(64)), types.int64)
as_exponent = _bits(lambda c, bits: c.shl(bits, _all(52, _BITS)))
"""From 2**52 + 1023 + k to 2**k."""
exponent_of = _bits(lambda c, x: c.or_(c.lshr(x, _all(52, _BITS)), _all(0x433 << 52, _BITS)))
"""The reverse, of a positive number."""
mantissa_of = _bits(lambda c, x: c.or_(c.and_(x, _all(2**52 - 1, _BITS)), _all(1023 << 52, _BITS)))


def _place(builder: Any, values: Any, kind: Any) -> Any:
    return builder.gep(builder.inttoptr(values[0], kind.as_pointer()), [values[1]])


def _reader(kind: Any, result: Any) -> Callable[[int, int], Any]:
    @intrinsic  # type: ignore[untyped-decorator]
    def read(typing: Any, address: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_place(builder, values, kind), align=4)

        return result(types.int64, types.int64), build

    return cast(Callable[[int, int], Any], read)


def _writer(kind: Any) -> Callable[[int, int, Any], None]:
    @intrinsic  # type: ignore[untyped-decorator]
    def write(typing: Any, address: Any, index: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = values[2]
            if kind is _VECTOR:
                given = _vector(context, builder, signature.args[2], given)
            builder.store(given, _place(builder, values, kind), align=8)
            return context.get_dummy_value()

        taken = types.unliteral(value) if kind is _VECTOR else types.float64
        return types.void(types.int64, types.int64, taken), build

    return cast(Callable[[int, int, Any], None], write)


# Each takes the address of an array and an index.
load, store = _reader(_VECTOR, _LANES), _writer(_VECTOR)
number_at, set_number = _reader(ir.DoubleType(), types.float64), _writer(ir.DoubleType())
integer_at, word_at = _reader(ir.IntType(64), types.int64), _reader(_INDEX, types.int32)


@intrinsic  # type: ignore[untyped-decorator]
def jump(typing: Any, address: Any, machine: Any, argument: Any) -> Any:
    """Call a part of the loop that is compiled on its own, so that it is compiled only once."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in values[1:]])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])
        return context.get_dummy_value()

    return types.void(types.int64, machine, types.int64), build
