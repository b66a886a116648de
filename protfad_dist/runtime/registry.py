"""Models in MLflow: logged as a pyfunc flavour that loads code, never a pickle, and fetched again by URI."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from protfad_dist import __version__
from protfad_dist.config.schema import Tracking
from protfad_dist.errors import InputError
from protfad_dist.files import write_text
from protfad_dist.runtime.tracking import connect

SCHEMES = ("models:/", "runs:/")
LOADER = "protfad_dist.pyfunc"


def write_flavour(folder: Path) -> None:
    """With these two files, `mlflow.pyfunc.load_model` opens the folder as it is."""
    write_text(folder / "MLmodel", yaml.safe_dump({"flavors": {"python_function": {"loader_module": LOADER}}}))
    write_text(folder / "requirements.txt", f"protfad-dist=={__version__}\n")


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
