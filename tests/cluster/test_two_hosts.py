"""Two hosts that are joined only to each other, and that have working folders of their own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from protfad_dist.models.trained import Model
from tests.cluster.services import QUIET, S3_KEYS, seaweed
from tests.helpers import NO_NOISE, QUICK, ROOT, featurized, inputs_of, run, sets, started, trained, wait_until

A, B = "10.231.0.1", "10.231.0.2"
DATA = "s3://proteins/synthetic"


@dataclass
class Host:
    address: str
    namespace: str
    options: dict

    @property
    def within(self):
        return "ip", "netns", "exec", self.namespace

    def run(self, *words):
        return run(*self.within, *words, **self.options)

    def start(self, *words, **options):
        return started(*self.within, *words, **self.options | options)

    def python(self, code):
        return subprocess.check_output([*self.within, sys.executable, "-c", code], text=True, **self.options).strip()

    def wait_for(self, port):
        wait_until(lambda: self.run("ss", "-Hltn", f"sport = :{port}"), pause=0.3)


@pytest.fixture
def hosts(root, tmp_path):
    password = os.urandom(12).hex()
    shared = S3_KEYS | {
        "AWS_ENDPOINT_URL": f"http://{A}:8333",
        "MLFLOW_TRACKING_URI": f"http://{A}:5000",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": password,
        "MLFLOW_AUTH_ADMIN_PASSWORD": password,
        "MLFLOW_BACKEND_STORE_URI": "postgresql+psycopg2://mlflow@127.0.0.1/postgres",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        "RAY_health_check_period_ms": "500",  # a lost node is noticed sooner
        "GLOO_SOCKET_IFNAME": "link",
        "OMP_NUM_THREADS": "1",
    }
    with ExitStack() as stack:
        both = []
        for name, address in (("a", A), ("b", B)):
            run("ip", "netns", "add", namespace := f"protfad-{os.getpid()}-{name}")
            stack.callback(run, "ip", "netns", "delete", namespace)
            short = stack.enter_context(tempfile.TemporaryDirectory())  # a socket's path has few bytes
            (tmp_path / name).mkdir()
            variables = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
            both.append(
                Host(address, namespace, {"cwd": tmp_path / name, "env": variables | shared | {"RAY_TMPDIR": short}})
            )
        both[0].run(
            "ip", "link", "add", "name", "link", "type", "veth", "peer", "name", "link", "netns", both[1].namespace
        )
        for host in both:
            host.run("ip", "address", "add", f"{host.address}/30", "dev", "link")
            for device in ("lo", "link"):
                host.run("ip", "link", "set", "dev", device, "up")
        yield both


@pytest.fixture
def servers(hosts, weed, postgres, tmp_path):
    a, b = hosts
    with ExitStack() as stack:
        stack.enter_context(seaweed(weed, tmp_path / "s3", range(8333, 8341), A, a.within))
        shutil.chown(database := stack.enter_context(tempfile.TemporaryDirectory()), "nobody")
        nobody = "setpriv", "--reuid=nobody", "--clear-groups", "--regid=65534"
        a.run(*nobody, postgres / "initdb", "--no-sync", "--auth=trust", "--username=mlflow", database)
        stack.enter_context(a.start(*nobody, postgres / "postgres", "-D", database, "-k", database, "-F", **QUIET))
        a.wait_for(5432)
        stack.enter_context(a.start(ROOT / "services/tracking/start", "--host", A, grace=0))
        for port in (8333, 5000):
            a.wait_for(port)
        b.python("import s3fs; s3fs.S3FileSystem().mkdir('proteins')")
        yield


def test_ray_featurizes_into_s3_and_deepspeed_trains_from_it(hosts, servers, postgres, proteome, small_esm):
    a, b = hosts
    inputs = inputs_of(proteome, small_esm, shard_size=2)
    local = featurized("local", inputs)
    settings = {"data": DATA, "inputs": inputs.model_dump(mode="json", exclude_defaults=True)}
    Path("a/protfad.yaml").write_text(json.dumps(settings))

    node = ROOT / "services/data/start", "--num-cpus=1", "--object-store-memory=100000000"
    with a.start(*node, f"--node-ip-address={A}", grace=0, **QUIET):
        a.wait_for(8265)
        with b.start(*node, f"--node-ip-address={B}", f"--address={A}:6379", grace=0, **QUIET) as second:
            for host in hosts:
                host.wait_for(52365)
            submit = "ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", ROOT / "jobs/featurize.py"
            with a.start(*submit, stdout=subprocess.PIPE, text=True) as job:
                # The second node is lost once its actor has reached S3, and while most shards are still to do.
                wait_until(lambda: "ray::Worker" in b.run("ss", "-Htnp", "dport = :8333") or job.poll() is not None)
                assert job.poll() is None, job.stdout.read()
                for process in [second, *second.children(recursive=True)]:
                    process.kill() if process.is_running() else None
                log = job.communicate(timeout=200)[0]
    assert job.returncode == 0, log
    assert "up to 2 actors on CPUs, on the cluster" in log

    chosen = NO_NOISE | {"train.batch": 33, "train.optimizer": "sgd", "pretrain.optimizer": "sgd"}
    chosen |= {"machine.memory_gb": 5e-4}  # so that the shards are streamed
    one = Model.load(trained(local, "one", **chosen))
    Path("hostfile").write_text(f"{B} slots=1\n{A} slots=1\n")
    launch = ["deepspeed", "--hostfile", Path("hostfile").resolve(), "--no_ssh", "--master_addr", B]
    train = [
        ROOT / "jobs/train.py",
        "--data",
        DATA,
        "--model",
        "two",
        *sets(QUICK | chosen | {"tracking.enabled": True}),
    ]
    with a.start(*launch, "--node_rank", 1, *train) as other:
        b.run(*launch, "--node_rank", 0, *train)
        assert other.wait(60) == 0
    two = Model.load(Path("b/two"))
    assert not Path("a/two").exists()
    assert two.card.data_digest == local.manifest.digest
    for curve in ("history", "pretraining_history"):
        losses = [[epoch["loss"] for epoch in getattr(trained_model.card, curve)] for trained_model in (one, two)]
        assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    torch.testing.assert_close(
        *(trained_model.tensors["network.0.output.weight"] for trained_model in (one, two)), atol=1e-3, rtol=0
    )

    rows = a.run(postgres / "psql", "-Ath127.0.0.1", "-Umlflow", "postgres", "-c", "select name, status from runs")
    assert sorted((row.split()[0], row.split("|")[1]) for row in rows.splitlines()) == [
        (name, "FINISHED") for name in ("featurize", "pretrain", "train")
    ]
    for url, refusal in ((f"{A}:5000/api/2.0/mlflow/experiments/search", "401"), (f"{A}:8333/proteins", "403")):
        assert b.python(f"import httpx; print(httpx.get('http://{url}').status_code)") == refusal
