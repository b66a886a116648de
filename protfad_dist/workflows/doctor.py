"""`protfad doctor`: rows of a topic, a verdict, and what follows from it."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil
import torch

from protfad_dist import __version__
from protfad_dist.biology.homology import has_diamond
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.compute.device import compute_dtype
from protfad_dist.config.schema import Settings
from protfad_dist.embedders.embedder import DEFAULT_MODEL, EMBEDDERS
from protfad_dist.embedders.hub import on_this_machine
from protfad_dist.ops import kernels
from protfad_dist.runtime.outbox import waiting_keys
from protfad_dist.runtime.tracking import connect, tracking_uri, without_password
from protfad_dist.shards.reader import Data

Row = tuple[str, str, str]
LEAST_FREE_GB = {"disk": 10, "temporary folder": 5, "shared memory": 1}


def examine(settings: Settings) -> Iterator[Row]:
    yield _row("protfad", True, f"{__version__} on Python {platform.python_version()}, torch {torch.__version__}")
    for package in ("ray", "deepspeed", "mlflow", "s3fs"):
        try:
            yield _row(package, True, version(package))
        except PackageNotFoundError:
            yield _row(package, False, "not installed; install protfad-dist with its dependencies")
    memory = psutil.virtual_memory().total / 1e9
    precision = compute_dtype(torch.device("cpu"))
    yield _row("CPU", True, f"{psutil.cpu_count()} cores, {memory:.0f} GB; multiplies in {precision}")
    yield from _gpus()
    for (name, least), path in zip(LEAST_FREE_GB.items(), (".", tempfile.gettempdir(), "/dev/shm"), strict=True):
        if Path(path).is_dir():
            free = shutil.disk_usage(path).free / 1e9
            advice = f"; {least} are advised" if free < least else ""
            yield _row(name, free >= least, f"{free:.1f} GB free in {path}{advice}")
    yield _row("DIAMOND", has_diamond(), shutil.which("diamond") or "models score lower; Debian has diamond-aligner")
    for topic, model in (
        ("embedder", settings.inputs.esm or DEFAULT_MODEL),
        ("text model", settings.inputs.text_model),
    ):
        there = model == "none" or model in EMBEDDERS.plug_ins() or on_this_machine(model) is not None
        yield _row(topic, there, model if there else f"{model}; it is downloaded on first use")
    if settings.data:
        yield _data(settings.data)
    if settings.tracking.enabled:
        yield from _tracking(settings)


def _gpus() -> Iterator[Row]:
    if not torch.cuda.is_available():
        unused = "nvidia-smi is here, but this torch cannot use it; see docs/install.md"
        yield _row(
            "GPU", False, unused if shutil.which("nvidia-smi") else "none; choose the small ESM-2 and text models"
        )
        return
    for number in range(torch.cuda.device_count()):
        device = torch.device("cuda", number)
        gpu = torch.cuda.get_device_properties(number)
        oldest = min(int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_"))
        if gpu.major * 10 + gpu.minor < oldest:
            yield _row(f"GPU {number}", False, f"this torch has no code for a {gpu.name}; see docs/install.md")
            continue
        yield _row(f"GPU {number}", True, f"{gpu.name}, {gpu.total_memory / 1e9:.0f} GB, {compute_dtype(device)}")
        cause = kernels.obstacle(device) or "PROTFAD_KERNELS is 0"
        usable = kernels.usable(device)
        yield _row("kernels", usable, "Triton and CUDA graphs" if usable else f"stock operators only: {cause}")


def _data(location: Path | str) -> Row:
    try:
        return _row("data", True, f"{location}: {Data(location).manifest.counts['proteins']:,} proteins")
    except (InputError, RunError) as error:
        return _row("data", False, str(error))


def _tracking(settings: Settings) -> Iterator[Row]:
    uri = tracking_uri(settings.tracking)
    try:
        if not uri.startswith("sqlite:///"):  # asking would create it
            connect(settings.tracking)[0].MlflowClient(uri).search_experiments(max_results=1)
        yield _row("tracking", True, without_password(uri))
    except Exception as error:
        yield _row("tracking", False, without_password(f"{uri}: {error}")[:160])
    if waiting := len(waiting_keys(settings.tracking.outbox)):
        yield _row("outbox", False, f"{waiting} runs wait in {settings.tracking.outbox}; `protfad sync` sends them")


def _row(topic: str, good: bool, text: str) -> Row:
    return topic, "ok" if good else "lacking", text
