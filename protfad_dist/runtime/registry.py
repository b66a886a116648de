"""Models in MLflow: logged as a pyfunc flavour that loads code, never a pickle, and fetched again by URI."""

import json
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import yaml

from protfad_dist import __version__
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Tracking
from protfad_dist.runtime.tracking import connect

SCHEMES = ("models:/", "runs:/")
LOADER = "protfad_dist.pyfunc"


def flavour_files() -> dict[str, str]:
    """With these beside a model, `mlflow.pyfunc.load_model` opens its folder, and `mlflow models serve` serves it."""
    python = platform.python_version()
    requirement = _requirement()
    flavour = {"loader_module": LOADER, "python_version": python}
    environments = {"virtualenv": "python_env.yaml", "conda": "conda.yaml"}
    conda = {
        "name": "protfad",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": [requirement]}],
    }
    virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    return {
        "MLmodel": yaml.safe_dump({"flavors": {"python_function": flavour | {"env": environments}}}),
        environments["virtualenv"]: yaml.safe_dump(virtualenv),
        environments["conda"]: yaml.safe_dump(conda),
        "requirements.txt": f"{requirement}\n",
    }


def _requirement() -> str:
    """This package, from where it was installed (PEP 610). By name alone, pip could find another on an index."""
    try:
        origin = json.loads(distribution("protfad-dist").read_text("direct_url.json") or "null")
    except PackageNotFoundError:
        origin = None
    if origin is None:
        return f"protfad-dist=={__version__}"
    url = re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", origin["url"])  # without a password
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return f"protfad-dist @ {url}"


@contextmanager
def local_folder(model: str | Path, tracking: Tracking) -> Iterator[Path]:
    """A folder as it is, or a download that lasts for the block."""
    if not str(model).startswith(SCHEMES):
        yield Path(model)
        return
    mlflow, uri = connect(tracking)
    with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
        try:
            folder = mlflow.artifacts.download_artifacts(
                str(model), dst_path=scratch, tracking_uri=uri, registry_uri=uri
            )
        except mlflow.exceptions.MlflowException as error:
            raise InputError(f"{model}: MLflow has no such model: {error.message[:200]}") from None
        yield Path(folder)
