"""ESM-2's attention on a CPU, alone: our kernel, where the processor has it, beside the stock ways to compute it.

    PROTFAD_TEST_DATA=FOLDER python -m benchmarks.attention

ONNX Runtime and OpenVINO take part if `onnx`, `onnxruntime` and `openvino` are installed. Only our kernel's time
includes the rotation of queries and keys.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F

from benchmarks.measure import timed
from protfad_dist.compute.device import compute_dtype, keep_freed_memory
from protfad_dist.formats.proteins.reader import read_proteins
from protfad_dist.ops import avx
from protfad_dist.ops.attention import packed_attention
from protfad_dist.runtime.environment import silence_telemetry

CPU = torch.device("cpu")
HEADS = 20
HEAD_WIDTHS = {"ESM-2 8M": 16, "ESM-2 650M": 64}
PROTEINS, REPEATS = 40, 3


def by_head(qkv):
    """Queries, keys and values, each [1, heads, tokens, head width], from [tokens, 3 * heads, head width]."""
    return qkv.transpose(0, 1)[None].contiguous().chunk(3, dim=1)


def by_token(mixed):
    return torch.as_tensor(mixed)[0].transpose(0, 1).flatten(1)


def our_kernel(width, dtype):
    no_rotation = torch.ones(1024, width // 2, dtype=torch.complex64)
    return lambda qkv: packed_attention([len(qkv)], no_rotation[: len(qkv)], dtype)(qkv)


def stock_attention(width, dtype):
    return lambda qkv: by_token(F.scaled_dot_product_attention(*by_head(qkv)))


def compiled(width, dtype):
    return torch.compile(stock_attention(width, dtype), dynamic=True)


def onnx_runtime(width, dtype):
    """Its fused operator has no bfloat16 form on a CPU."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnx import TensorProto, helper

    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "n", HEADS * width]) for name in "qkvo"
    )
    node = helper.make_node("MultiHeadAttention", list("qkv"), ["o"], domain="com.microsoft", num_heads=HEADS)
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "attention", inputs, [output]), opset_imports=sets, ir_version=9
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def attend(qkv):
        parts = (part.flatten(1)[None].float().contiguous().numpy() for part in qkv.chunk(3, dim=1))
        return torch.from_numpy(session.run(None, dict(zip("qkv", parts, strict=True)))[0][0])

    return attend


def open_vino(width, dtype):
    """Its converter, which reports its use, is not needed, and is kept from being imported."""
    sys.modules["openvino.tools.ovc"] = None
    import openvino
    from openvino import opset13

    inputs = [opset13.parameter([1, HEADS, -1, width], np.float32) for _ in range(3)]
    graph = openvino.Model([opset13.scaled_dot_product_attention(*inputs)], inputs)
    options = {
        "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    model = openvino.Core().compile_model(graph, "CPU", options)
    return lambda qkv: by_token(model([part.numpy() for part in by_head(qkv.float())])[0])


def available_sides(dtype):
    sides = {"our kernel": our_kernel} if avx.usable(CPU, dtype) else {}
    sides |= {"torch, SDPA": stock_attention, "torch.compile": compiled}
    if find_spec("onnx") and find_spec("onnxruntime"):
        sides["ONNX Runtime"] = onnx_runtime
    if find_spec("openvino"):
        sides["OpenVINO"] = open_vino
    return sides


@torch.inference_mode()
def tokens_per_second(attend, proteins):
    """The best of a few passes, after one that compiles and is checked against float32."""
    for qkv in proteins:
        exact = by_token(F.scaled_dot_product_attention(*by_head(qkv.float())))
        assert (attend(qkv) - exact).norm() < 2e-2 * exact.norm()
    seconds = min(timed(lambda: [attend(qkv) for qkv in proteins])[0] for _ in range(REPEATS))
    return sum(map(len, proteins)) / seconds


def main():
    silence_telemetry()
    keep_freed_memory()
    torch.set_num_threads(1)  # as each of Ray's actors has; the threads of two libraries would also compete
    fasta = Path(os.environ["PROTFAD_TEST_DATA"], "ecoli/proteins.faa.gz")
    sequences = pa.Table.from_batches(read_proteins(fasta))["sequence"].to_pylist()[:PROTEINS]
    dtype = compute_dtype(CPU)
    print(dtype)
    for model, width in HEAD_WIDTHS.items():
        proteins = [torch.randn(min(len(sequence) + 2, 1024), 3 * HEADS, width).to(dtype) for sequence in sequences]
        for name, prepare in available_sides(dtype).items():
            print(f"{model:<12}{name:<16}{tokens_per_second(prepare(width, dtype), proteins):>12,.0f} tokens/s a layer")


if __name__ == "__main__":
    main()
