import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from protfad_dist.runtime.environment import NO_TELEMETRY, RAY_ON_LOOPBACK
from tests.helpers import featurized, inputs_of, trained

os.environ |= (
    NO_TELEMETRY | RAY_ON_LOOPBACK | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
)
for name in [*os.environ]:
    if name.startswith(("MLFLOW_TRACKING_", "AWS_", "FSSPEC_", "RAY_ADDRESS", "PROTFAD_TOKEN")):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (or other tests would starve the actors)

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is imported

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def _need(found, reason):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


@pytest.fixture(scope="session")
def real_data():
    """The folder of real proteins, format samples and golden outputs."""
    folder = os.environ.get("PROTFAD_TEST_DATA")
    _need(folder and Path(folder).is_dir(), "PROTFAD_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def diamond():
    return _need(shutil.which("diamond"), "DIAMOND is not installed")


@pytest.fixture(scope="session")
def chromium():
    return _need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium is not installed")


@pytest.fixture(scope="session")
def weed():
    return _need(shutil.which("weed"), "SeaweedFS is not installed")


@pytest.fixture(scope="session")
def postgres():
    """The folder of its programs."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(_need(found, "PostgreSQL is not installed")).resolve().parent


@pytest.fixture(scope="session")
def root():
    _need(os.geteuid() == 0 and shutil.which("ip"), "network namespaces and mounts need root, and iproute2")


@pytest.fixture(scope="session")
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    """No test sees the repository's protfad.yaml, or writes into the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_esm(tmp_path_factory):
    """An ESM-2 of random weights, as transformers saves one."""
    from transformers import EsmConfig, EsmForMaskedLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = EsmConfig(
        vocab_size=33, pad_token_id=1, mask_token_id=32, position_embedding_type="rotary", token_dropout=True, **sizes
    )
    folder = tmp_path_factory.mktemp("esm")
    EsmForMaskedLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def proteome(tmp_path_factory):
    from protfad_dist.workflows.synthetic import write_proteome

    folder = tmp_path_factory.mktemp("proteome")
    write_proteome(folder, proteins=200)
    return folder


@pytest.fixture(scope="session")
def data(tmp_path_factory, proteome, small_esm):
    """The synthetic proteome, featurized. Tests only read it."""
    text_model = "sentence-transformers/all-MiniLM-L6-v2"
    inputs = inputs_of(proteome, small_esm, entries=proteome / "entry.list", text_model=text_model, blocks=True)
    return featurized(tmp_path_factory.mktemp("data"), inputs)


@pytest.fixture(scope="session")
def models(tmp_path_factory, data):
    """Folders of `best` models by task, with their runs in the mlflow.db beside them."""
    folder = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        chosen = {
            "preset": "best",
            "tracking.enabled": True,
            "train.epochs": 8,
            "train.members": 2,
            "machine.precision": "auto",
        }
        return {task: trained(data, folder / task, task=task, **chosen) for task in ("go-mf", "ec")}


@pytest.fixture(scope="session")
def benchmarks(tmp_path_factory, real_data):
    folder = tmp_path_factory.mktemp("benchmarks")
    for archive in (real_data / "benchmarks").glob("*.tar.xz"):
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)  # tarfile's filters need Python 3.11.4
    return folder
