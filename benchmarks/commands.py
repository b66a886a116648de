"""Each command and the server, as a user runs them, on a part of the corpus and on all of it.

    PROTFAD_TEST_DATA=FOLDER python -m benchmarks.commands [small] [large]

Times include the start of the process. It needs DIAMOND, and downloads ESM-2 8M and MiniLM once.
"""

import gzip
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pyarrow as pa

from protfad_dist.formats.proteins.reader import read_proteins

PROTFAD = [sys.executable, "-m", "protfad_dist"]
SIZES = {"small": (10, 10, 1), "large": (1, None, 100)}  # every nth corpus protein; proteins to predict; in a request
TASK = "--data data --task go-mf"
COMMANDS = [
    "--help",
    "featurize --data data --proteins corpus.tsv --domains {corpus}/protein2ipr.dat.gz --splits {corpus}/splits.tsv.gz "
    "--labels {corpus}/go_experimental.tsv.gz --ontology {corpus}/go-basic.obo.gz --entries {corpus}/entry.list.gz "
    "--interpro2go {corpus}/interpro2go.gz --embeddings {corpus}/esm2_8m.parquet --esm facebook/esm2_t6_8M_UR50D "
    "--text-model sentence-transformers/all-MiniLM-L6-v2",
    "inspect --data data",
    f"pretrain {TASK}",
    f"train {TASK} --model model",
    "evaluate --data data --model model --out test",
    "predict --model model --proteins new.faa --domains {ecoli}/interproscan.tsv.gz --out annotated",
    f"query IPR000719 {TASK}",
    f"export {TASK} --out vectors",
    f"analyse funsim probe {TASK} --out analysis",
]


def time_commands(real, folder):
    places = {name: shlex.quote(str(real / name)) for name in ("corpus", "ecoli")}
    for command in COMMANDS:
        started = time.perf_counter()
        run = subprocess.run([*PROTFAD, *shlex.split(command.format(**places))], cwd=folder, capture_output=True)
        if run.returncode:
            raise SystemExit(run.stderr.decode())
        yield command.split()[0], time.perf_counter() - started


def time_server(folder, records):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*PROTFAD, "serve", "--model", "model", "--port", str(port)]
    started = time.perf_counter()
    server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.05)
            yield "serve, until it answers", time.perf_counter() - started
            body = {"proteins": [{"id": record["protein"], "sequence": record["sequence"]} for record in records]}
            reply = client.post("/predict", json=body).raise_for_status()
            yield f"serve, a request of {len(records)}", reply.elapsed.total_seconds()
    finally:
        server.terminate()
        server.wait()


def main():
    real = Path(os.environ["PROTFAD_TEST_DATA"]).resolve()
    header, *rows = gzip.decompress((real / "corpus/uniprot.tsv.gz").read_bytes()).splitlines(keepends=True)
    records = pa.Table.from_batches(read_proteins(real / "ecoli/proteins.faa.gz")).to_pylist()
    for size in sys.argv[1:] or SIZES:
        step, new, asked = SIZES[size]
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            folder = Path(scratch)
            (folder / "corpus.tsv").write_bytes(b"".join([header, *rows[::step]]))
            (folder / "new.faa").write_text("".join(f">{r['protein']}\n{r['sequence']}\n" for r in records[:new]))
            for timings in (time_commands(real, folder), time_server(folder, records[:asked])):
                for name, seconds in timings:
                    print(f"{size:<7}{name:<28}{seconds:7.1f} s", flush=True)


if __name__ == "__main__":
    main()
