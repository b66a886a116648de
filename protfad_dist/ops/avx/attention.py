"""Attention on narrow heads, where matrix kernels spend most of their time outside the products.

A vector holds 16 queries, so the softmax needs no sum across lanes, and each key and value is broadcast from memory.
A word is two bfloat16 numbers, which one instruction multiplies and adds.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from llvmlite import ir
from torch import Tensor

from protfad_dist.common.arrays import offsets
from protfad_dist.ops.avx.program import FLOAT, HALF, INDEX, POINTER, WORD, Program, Value

LANES = 16
KEYS_AT_ONCE = 8  # enough independent sums to hide the instruction's latency
SUMS_AT_ONCE = 17  # more would not stay in registers
LONGEST = 1024  # a sequence's keys, values and scores lie on the stack
FLOATS, WORDS, HALVES = ir.VectorType(FLOAT, LANES), ir.VectorType(WORD, LANES), ir.VectorType(HALF, 2 * LANES)
ONE = 0x3F80  # as a bfloat16
STEPS = 128  # of a bfloat16, from one power of 2 to the next
WHOLE = 2.0**23  # from here on, the last bits of a float count whole numbers


def attend(qkv: Tensor, lengths: Sequence[int], rotations: Tensor) -> Tensor:
    tokens = len(qkv)
    heads = qkv.shape[1] // 3
    width = qkv.shape[2]
    if rotations.shape != (tokens, width / 2) or sum(lengths) != tokens or max(lengths) > LONGEST:
        raise ValueError(f"the kernel needs a rotation for each pair, and sequences of up to {LONGEST} tokens")
    out = torch.empty(tokens, heads * width, dtype=torch.bfloat16)
    bounds = torch.from_numpy(offsets(lengths))
    tensors = [tensor.contiguous() for tensor in (qkv.bfloat16(), rotations.to(torch.complex64), out, bounds)]
    _kernel(width)(*(tensor.data_ptr() for tensor in tensors), heads, len(lengths) * heads)
    return out


@cache
def _kernel(width: int) -> Callable[..., None]:
    p = Program(6)
    words = width // 2
    qkv, rotations, out, bounds = (p.inttoptr(address, POINTER) for address in p.arguments[:4])
    heads, items = p.arguments[4:]
    keys, values = p.variable(WORD, LONGEST * words), p.variable(WORD, LONGEST // 2 * (width + 1))
    scores, tile = p.variable(FLOATS, LONGEST), p.variable(WORDS, words)

    with p.shared_loop(items) as item:
        sequence = p.udiv(item, heads)
        head = p.urem(item, heads)
        start, stop = (p.get(p.at(bounds, (sequence, 2), 2 * end), INDEX) for end in range(2))
        length = p.sub(stop, start)
        padded = p.and_(p.linear(length, KEYS_AT_ONCE - 1), INDEX(-KEYS_AT_ONCE))

        def token(place: Value) -> Value:
            """The last stands in for those beyond it."""
            return p.add(start, p.intrinsic("smin.i64", place, p.linear(length, -1)))

        def row(tensor: Value, parts: int, part: int, place: Value) -> Value:
            return p.at(tensor, (p.linear((p.linear((token(place), parts), part), heads), head), words))

        def rotated(part: int, place: Value) -> Value:
            return _rotated(p, row(qkv, 3, part, place), p.at(rotations, (token(place), width)), words)

        with p.loop(padded) as key:
            p.put(p.at(keys, (key, words)), rotated(1, key))
        with p.loop(p.lshr(padded, INDEX(1))) as pair:
            places = [p.linear((pair, 2), half) for half in range(2)]
            rows = [(row(qkv, 3, 2, place), p.icmp_signed("<", place, length)) for place in places]
            _interleave(p, rows, p.at(values, (pair, width + 1)), width)

        with p.loop(length, LANES) as first:
            with p.loop(LANES) as lane:
                query = rotated(0, p.add(first, lane))
                for word in range(words):
                    p.put(p.at(tile, LANES * word, lane), p.extract_element(query, WORD(word)))
            queries = [p.get(p.at(tile, LANES * word), WORDS) for word in range(words)]
            greatest = _score(p, queries, keys, scores, padded)
            *sums, total = _mix(p, scores, greatest, values, padded, width)
            share = p.fdiv(FLOATS(1.0), total)
            for word in range(words):
                halves = (p.fmul(weighted, share) for weighted in sums[2 * word : 2 * word + 2])
                p.put(p.at(tile, LANES * word), _round(p, *halves))
            with p.loop(LANES) as lane:
                result = row(out, 1, 0, p.add(first, lane))
                for word in range(words):
                    p.put(p.at(result, word), p.get(p.at(tile, LANES * word, lane), WORD))
    return p.compiled()


def _rotated(p: Program, row: Value, rotations: Value, words: int) -> Value:
    """Each word is a complex number."""
    kind, floats = ir.VectorType(WORD, words), ir.VectorType(FLOAT, words)
    pairs, both = p.get(row, kind), p.get(rotations, ir.VectorType(FLOAT, 2 * words))
    x, y = (p.bitcast(bits, floats) for bits in (p.shl(pairs, kind(16)), p.and_(pairs, kind(-0x10000))))
    cos, sin = (p.shuffle_vector(both, both, kind(list(range(part, 2 * words, 2)))) for part in range(2))
    return _round(p, p.fsub(p.fmul(x, cos), p.fmul(y, sin)), p.fadd(p.fmul(x, sin), p.fmul(y, cos)))


def _interleave(p: Program, rows: list[tuple[Value, Value]], target: Value, width: int) -> None:
    """Two values, a word for each dimension, then a word of ones, which will sum the weights. Padding is zero."""
    kind = ir.VectorType(HALF, width)
    both = [p.select(real, p.get(row, kind), kind(0)) for row, real in rows]
    order = ir.VectorType(WORD, 2 * width)([place + width * half for place in range(width) for half in range(2)])
    p.put(target, p.shuffle_vector(*both, order))
    ones = [p.select(real, WORD(ONE << 16 * half), WORD(0)) for half, (_, real) in enumerate(rows)]
    p.put(p.at(target, width), p.or_(*ones))


def _score(p: Program, queries: list[Value], keys: Value, scores: Value, count: Value) -> Value:
    """Stores each key's scores, and returns each query's greatest."""
    greatest = p.variable(FLOATS)
    p.put(greatest, FLOATS(-math.inf))
    with p.loop(count, KEYS_AT_ONCE) as first:
        sums = [FLOATS(0.0)] * KEYS_AT_ONCE
        for word, query in enumerate(queries):
            for key in range(KEYS_AT_ONCE):
                sums[key] = _dot(p, sums[key], query, p.at(keys, (p.linear(first, key), len(queries)), word))
        for key, score in enumerate(sums):
            p.put(p.at(scores, (p.linear(first, key), LANES)), score)
            p.put(greatest, _greater(p, score, p.get(greatest, FLOATS)))
    return p.get(greatest, FLOATS)


def _mix(p: Program, scores: Value, greatest: Value, values: Value, count: Value, width: int) -> list[Value]:
    """The weighted sum of the values in each dimension, then the sum of the weights."""
    scale = FLOATS(STEPS * math.log2(math.e) / math.sqrt(width))
    sums = [p.variable(FLOATS) for _ in range(width + 1)]
    offset = p.fsub(FLOATS(WHOLE + ONE), p.fmul(greatest, scale))
    for number, dimensions in enumerate(np.array_split(range(width + 1), math.ceil((width + 1) / SUMS_AT_ONCE))):
        for dimension in dimensions:
            p.put(sums[dimension], FLOATS(0.0))
        with p.loop(p.lshr(count, INDEX(1))) as pair:
            if number == 0:  # the weights replace scores that have been read
                both = (p.get(p.at(scores, (pair, 2 * LANES), LANES * half), FLOATS) for half in range(2))
                powers = (p.intrinsic("fma.v16f32", score, scale, offset) for score in both)
                p.put(p.at(scores, (pair, LANES)), _weights(p, *powers))
            weights = p.get(p.at(scores, (pair, LANES)), WORDS)
            for dimension in dimensions.tolist():
                value = p.at(values, (pair, width + 1), dimension)
                p.put(sums[dimension], _dot(p, p.get(sums[dimension], FLOATS), weights, value))
    return [p.get(total, FLOATS) for total in sums]


def _weights(p: Program, low: Value, high: Value) -> Value:
    """Words of 2^x, within 0.8%, from floats of WHOLE + ONE + STEPS * x.

    Their last 16 bits, read as a bfloat16, lie on the line between two powers of 2, and a table brings them down to
    the curve. A polynomial would compete with the products for the multipliers.
    """
    low, high = (p.bitcast(_greater(p, power, FLOATS(WHOLE)), WORDS) for power in (low, high))
    line = p.bitcast(p.or_(p.and_(low, WORDS(0xFFFF)), p.shl(high, WORDS(16))), HALVES)
    fraction = np.arange(STEPS) / STEPS
    excess = (STEPS * (1 + fraction - 2**fraction)).reshape(2, 2 * LANES, -1).mean(2).round().astype(int)
    first, second = map(HALVES, excess.tolist())
    found = p.intrinsic("x86.avx512.vpermi2var.hi.512", first, p.lshr(line, HALVES(1)), second)
    return p.bitcast(p.sub(line, found), WORDS)


def _dot(p: Program, total: Value, words: Value, address: Value) -> Value:
    """`total`, plus the products of each lane's two numbers with the two at `address`."""
    return p.dot(total, words, p.spread(p.get(address, WORD), LANES))


def _round(p: Program, low: Value, high: Value) -> Value:
    """Words from two vectors of floats."""
    kind = ir.VectorType(WORD, low.type.count)
    low, high = (p.add(p.bitcast(half, kind), kind(0x8000)) for half in (low, high))
    return p.or_(p.lshr(low, kind(16)), p.and_(high, kind(-0x10000)))


def _greater(p: Program, a: Value, b: Value) -> Value:
    return p.select(p.fcmp_ordered(">", a, b), a, b)
