"""Reading a large InterProScan TSV: chunks against `pandas.read_csv` plus a group-by.

    python benchmarks/scan.py --rows 10000000

Each reader runs once, on one thread, in a process of its own. Times are processor seconds, without imports.
"""

import argparse
import hashlib
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas

from protfad_dist.formats.domains import merge_matches, parse_domains, split_domains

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


def with_chunks(path: Path) -> tuple[float, int]:
    began = time.process_time()
    domains = 0
    for rows in map(parse_domains, split_domains(path)):
        owner = rows["md5"].chunk(0).dictionary_encode().indices.to_numpy()
        domains += len(merge_matches(owner, *(rows[name].to_numpy() for name in ("entry", "start", "end")))[0])
    return time.process_time() - began, domains


def with_pandas(path: Path, columns: list[int] | None = None) -> tuple[float, int]:
    """Does less than the chunks do: nothing is checked, and the repeats of an entry become one span."""
    began = time.process_time()
    rows = pandas.read_csv(path, sep="\t", header=None, names=range(15), usecols=columns, quoting=3)
    spans = rows.groupby([1, 11], sort=False).agg(start=(6, "min"), end=(7, "max"))
    return time.process_time() - began, len(spans)


READERS = {
    "pandas": with_pandas,
    "pandas, five columns": partial(with_pandas, columns=[0, 1, 6, 7, 11]),
    "chunks": with_chunks,
}


def measure(reader: str, path: Path) -> tuple[float, int, int]:
    return *READERS[reader](path), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--pathways", type=int, default=0, help="for each entry, as a scan with --pathways lists them")
    options = parser.parse_args()
    seconds = {}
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
