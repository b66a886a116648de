"""The README's commands, as written, in a folder that looks like a fresh clone."""

import json
import os
import shutil
import tempfile

import httpx
import pytest

from tests.helpers import ROOT, free_port, listens, rows_of, run, started, wait_until

PREDICT = """--model work/demo/go-mf --proteins work/demo/inputs/proteins.faa
    --domains work/demo/inputs/interproscan.tsv --structures work/demo/inputs/structures --out on-ray"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in ("jobs", "services"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "protfad.yaml", folder)
    assert "synthetic" in run("protfad", "demo", cwd=folder)
    return folder


def test_the_demo_learns_and_annotates(clone):
    methods = json.loads((clone / "work/demo/go-mf-test/metrics.json").read_text())["splits"]["test"]["methods"]
    assert methods["model"]["fmax"]["cafa"]["value"] > methods["naive"]["fmax"]["cafa"]["value"] + 0.2
    assert len(rows_of(clone / "work/demo/annotated/proteins.tsv")) == 400


def test_ray_job_submit(clone):
    manifest = clone / "work/demo/synthetic/manifest.json"
    before = json.loads(manifest.read_text())
    shutil.rmtree(manifest.parent / "shards")
    ports = free_port(), free_port(), free_port()
    flags = [
        f"--{name}={port}"
        for name, port in zip(("port", "dashboard-port", "dashboard-agent-listen-port"), ports, strict=True)
    ]
    with tempfile.TemporaryDirectory() as short:  # a socket's path has few bytes
        token = f"{short}/token"
        with open(token, "w") as file:  # noqa: PTH123
            file.write(os.urandom(16).hex())
        options = {"cwd": clone, "env": os.environ | {"RAY_TMPDIR": short, "RAY_AUTH_TOKEN_PATH": token}}
        with started(
            "services/data/start", *flags, "--object-store-memory=200000000", "--num-gpus=1", **options
        ) as head:
            wait_until(lambda: listens(ports[2]) and os.path.exists(f"{short}/ray/ray_current_cluster"))  # noqa: PTH110
            log = run("ray", "job", "submit", "jobs/featurize.py", **options)
            predicted = run("ray", "job", "submit", "--", "python", "jobs/predict.py", *PREDICT.split(), **options)
            addresses = {
                c.laddr.ip for p in head.children(recursive=True) for c in p.net_connections() if c.status == "LISTEN"
            }
            assert httpx.get(f"http://127.0.0.1:{ports[1]}/api/jobs/").status_code == 401
    assert "the models run on 1 GPUs" in log  # Ray takes our word for the GPU, so its actor is used as well
    assert "the embedder ran on 0 residues" in log
    assert "on the cluster" in predicted
    assert rows_of(clone / "on-ray/proteins.tsv") == rows_of(clone / "work/demo/annotated/proteins.tsv")
    assert json.loads(manifest.read_text())["shards"] == before["shards"]
    assert {address.removeprefix("::ffff:") for address in addresses} <= {"127.0.0.1", "::1"}


def test_deepspeed_and_the_mlflow_ui(clone):
    run("deepspeed", "jobs/train.py", "--task", "go-cc", cwd=clone)
    card = json.loads((clone / "work/models/synthetic-go-cc/model.json").read_text())
    port = free_port()
    with started("services/tracking/start", "--port", port, cwd=clone):
        wait_until(lambda: listens(port))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/2.0/mlflow", timeout=60) as client:
            record = client.get("/runs/get", params={"run_id": card["run_id"]}).json()["run"]
            curve = client.get("/metrics/get-history", params={"run_id": card["run_id"], "metric_key": "valid_fmax"})
    assert record["info"]["status"] == "FINISHED"
    assert {"key": "data_digest", "value": card["data_digest"]} in record["data"]["params"]
    assert "proteins_per_second" in [metric["key"] for metric in record["data"]["metrics"]]
    assert len(curve.json()["metrics"]) == len(card["history"])
    assert record["inputs"]["dataset_inputs"][0]["dataset"]["name"] == "synthetic"
    assert record["outputs"]["model_outputs"]
