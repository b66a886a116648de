"""Writing a function in LLVM's IR, and running it on torch's threads."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir

INDEX = ir.IntType(64)
WORD = ir.IntType(32)
FLOAT = ir.FloatType()
POINTER = ir.PointerType()
HALF = ir.IntType(16)  # the bits of a bfloat16
Value = Any  # of the IR


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT = _BFloat()


class Program(ir.IRBuilder):
    """A function of 64-bit arguments. Python's loops unroll while it is written, and `loop` is one that it runs."""

    def __init__(self, arguments: int) -> None:
        function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [POINTER]), "kernel")
        super().__init__(function.append_basic_block())
        self.arguments = [self.get(self.at(function.args[0], 2 * n), INDEX) for n in range(arguments)]
        self._next_item = self.at(function.args[0], 2 * arguments)

    def variable(self, kind: ir.Type, count: int = 1) -> Value:
        """Room on the stack. LLVM keeps what it can in registers."""
        with self.goto_block(self.function.entry_basic_block):
            self.position_at_start(self.block)
            room = self.alloca(ir.ArrayType(kind, count))
        room.align, room.type = 64, POINTER  # it would be typed, and take nothing else
        return room

    def linear(self, *terms: Value | int | tuple[Value, Value | int]) -> Value:
        """The sum of indices, and of the products of pairs of them."""
        total = INDEX(0)
        for term in terms:
            factors = [
                INDEX(factor) if isinstance(factor, int) else factor
                for factor in (term if isinstance(term, tuple) else (term, 1))
            ]
            total = self.add(total, self.mul(*factors))
        return total

    def at(self, pointer: Value, *terms: Value | int | tuple[Value, Value | int], kind: ir.Type = WORD) -> Value:
        """So many items further."""
        return self.gep(pointer, [self.linear(*terms)], inbounds=True, source_etype=kind)

    def get(self, pointer: Value, kind: ir.Type) -> Value:
        return self.load(pointer, typ=kind, align=4)

    def put(self, pointer: Value, value: Value) -> None:
        self.store(value, pointer, align=4)

    def intrinsic(self, name: str, *values: Value) -> Value:
        """One whose result has the type of its first argument."""
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        return self.call(self.module.declare_intrinsic(f"llvm.{name}", (), signature), values)

    def spread(self, value: Value, lanes: int) -> Value:
        empty = ir.VectorType(value.type, lanes)(None)
        return self.shuffle_vector(self.insert_element(empty, value, WORD(0)), empty, ir.VectorType(WORD, lanes)(0))

    def dot(self, total: Value, first: Value, second: Value) -> Value:
        """Adds to each lane the two products of its words, each of which is two bfloat16 numbers."""
        factors = (self.bitcast(words, ir.VectorType(_BFLOAT, 2 * total.type.count)) for words in (first, second))
        return self.intrinsic(f"x86.avx512bf16.dpbf16ps.{32 * total.type.count}", total, *factors)

    @contextmanager
    def loop(self, stop: Value | int, step: int = 1) -> Iterator[Value]:
        counter = self.variable(INDEX)
        self.put(counter, INDEX(0))
        with self._while_below(lambda: self.get(counter, INDEX), self.linear(stop)) as index:
            self.put(counter, self.linear(index, step))
            yield index

    @contextmanager
    def shared_loop(self, stop: Value) -> Iterator[Value]:
        """Each index goes to whichever thread is free."""
        with self._while_below(lambda: self.atomic_rmw("add", self._next_item, INDEX(1), "monotonic"), stop) as index:
            yield index

    @contextmanager
    def _while_below(self, draw: Callable[[], Value], stop: Value) -> Iterator[Value]:
        test, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        index = draw()
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        yield index
        self.branch(test)
        self.position_at_end(after)

    def compiled(self) -> Callable[..., None]:
        self.ret_void()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
        )
        module = binding.parse_assembly(str(self.module))
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=1))
        passes.getModulePassManager().run(module, passes)
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        # Threads of our own would compete with torch's, which spin between its operators.
        parallel = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)(
            ("GOMP_parallel", ctypes.CDLL(None))
        )

        def run(*arguments: int) -> None:
            packed = np.array([*arguments, 0], np.int64)
            parallel(engine.get_function_address("kernel"), packed.ctypes.data, torch.get_num_threads(), 0)

        return run
