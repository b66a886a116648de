"""Reading a large InterProScan TSV: chunks against `pandas.read_csv` plus a group-by.

    python benchmarks/scan.py --rows 10000000

Each reader runs three times in a process of its own, and its best time counts. All but the last use one thread.
"""

import argparse
import hashlib
import multiprocessing
import resource
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas

from protfad_dist.bio.domains import Chunk, merge_matches, parse_domains, split_domains

ROWS_PER_PROTEIN = 10


def write_scan(path: Path, rows: int, pathways: int) -> None:
    """Rows like InterProScan 5's: a third have no entry and 11 columns, and matches of one entry often overlap."""
    cell = "|".join(f"MetaCyc:PWY-{1000 + number}" for number in range(pathways)) or "-"
    random = np.random.default_rng(0)
    with path.open("w") as out:
        for protein in range(rows // ROWS_PER_PROTEIN):
            md5 = hashlib.md5(str(protein).encode()).hexdigest()
            entries = (random.integers(1, 50_000) + random.integers(0, 4, ROWS_PER_PROTEIN)).tolist()
            starts = random.integers(1, 400, ROWS_PER_PROTEIN).tolist()
            for entry, start in zip(entries, starts, strict=True):
                out.write(f"MGYG{protein:09d}\t{md5}\t520\tPfam\tPF{entry:05d}\tSignature of family {entry}")
                out.write(f"\t{start}\t{start + 90}\t1.8E-24\tT\t25-03-2019")
                if start % 3:
                    out.write(f"\tIPR{entry:06d}\tDomain of unknown function {entry}\tGO:0005524|GO:0016887\t{cell}")
                out.write("\n")


def count_domains(chunk: Chunk) -> int:
    rows = parse_domains(chunk)
    owner = rows["md5"].chunk(0).dictionary_encode().indices.to_numpy()
    return len(merge_matches(owner, *(rows[name].to_numpy() for name in ("entry", "start", "end")))[0])


def with_chunks(path: Path, workers: int = 1) -> tuple[float, int]:
    began, domains, chunks = time.perf_counter(), 0, split_domains(path)
    if workers == 1:
        domains = sum(map(count_domains, chunks))
    else:
        with ThreadPoolExecutor(workers) as pool:
            running = deque(pool.submit(count_domains, chunk) for chunk in islice(chunks, workers))
            while running:
                running.extend(pool.submit(count_domains, chunk) for chunk in islice(chunks, 1))
                domains += running.popleft().result()
    return time.perf_counter() - began, domains


def with_pandas(path: Path, columns: list[int] | None = None) -> tuple[float, int]:
    """Does less than the chunks do: nothing is checked, and the repeats of an entry become one span."""
    began = time.perf_counter()
    rows = pandas.read_csv(path, sep="\t", header=None, names=range(15), usecols=columns, quoting=3)
    spans = rows.groupby([1, 11], sort=False).agg(start=(6, "min"), end=(7, "max"))
    return time.perf_counter() - began, len(spans)


READERS = {
    "pandas": with_pandas,
    "pandas, five columns": partial(with_pandas, columns=[0, 1, 6, 7, 11]),
    "chunks": with_chunks,
    "chunks, two workers": partial(with_chunks, workers=2),
}


def measure(reader: str, path: Path) -> tuple[float, int, int]:
    return *min(READERS[reader](path) for _ in range(3)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--pathways", type=int, default=0, help="for each entry, as a scan with --pathways lists them")
    options, seconds = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.tsv")
        write_scan(path, options.rows, options.pathways)
        print(f"{options.rows:,} rows, {path.stat().st_size >> 20:,} MB")
        for reader in READERS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds[reader], count, megabytes = pool.submit(measure, reader, path).result()
            ratio = seconds["pandas"] / seconds[reader]
            print(f"{reader}: {seconds[reader]:.2f} s ({ratio:.1f}x), peak {megabytes:,} MB, {count:,} spans")


if __name__ == "__main__":
    main()
