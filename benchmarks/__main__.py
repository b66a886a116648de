"""Time each fast path beside its baseline, on real proteins.

PROTFAD_TEST_DATA=FOLDER python -m benchmarks [ROW ...]
"""

import argparse
import importlib
import math
import os
import tempfile
from pathlib import Path

from protfad_dist.runtime.environment import silence_telemetry

GPU_ROWS = ["training", "esm", "fad"]  # the default where there is one
ROWS = [*GPU_ROWS, "fmax", "neighbours", "priors"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("PROTFAD_TEST_DATA"), help="holds ecoli/ and corpus/"
    )
    parser.add_argument("--keep-memory", action="store_true", help="give every side our setting of the allocator")
    arguments = parser.parse_args()
    if arguments.data is None or set(arguments.rows) - set(ROWS):
        parser.error(f"give --data or PROTFAD_TEST_DATA, and rows from {', '.join(ROWS)}")
    silence_telemetry()
    from benchmarks.measure import GPU, isolated, keeping_memory, product_rate

    limit = product_rate()
    print(f"{'row':<12}{'side':<40}{'rate':>22}{'ours is':>9}{'peak GB':>9}{'of the product rate':>26}")
    for row in arguments.rows or (GPU_ROWS if GPU else ROWS):
        module = importlib.import_module(f"benchmarks.{row}")
        ours = None
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            inputs = module.prepare(arguments.data, Path(scratch))
            for name, side in module.SIDES.items():
                timing = isolated(keeping_memory, side, *inputs) if arguments.keep_memory else isolated(side, *inputs)
                ours = ours or timing
                if timing.check is not None and not math.isclose(timing.check, ours.check, rel_tol=1e-4):
                    raise SystemExit(f"{row}: {name} gives {timing.check}, and ours {ours.check}")
                rate = f"{timing.rate:,.1f} {module.UNIT}/s"
                ratio = f"{ours.rate / timing.rate:.1f}x" * (timing is not ours)
                share = ""
                if timing.flops:  # a virtual machine can run at half its speed for a while, so the best so far counts
                    limit = max(limit, product_rate())
                    share = f"{timing.flops / timing.seconds / limit:.0%} of {limit / 1e9:,.0f} GFLOP/s"
                figures = f"{rate:>22}{ratio:>9}{timing.peak_bytes / 1e9:>9.1f}{share:>26}"
                print(f"{row:<12}{name:<40}{figures}  {timing.note}", flush=True)


if __name__ == "__main__":
    main()
