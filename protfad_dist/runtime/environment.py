"""Environment variables that keep the libraries from calling home. They must be set before those are imported."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from protfad_dist.common.files import write_text

NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # a head reports even that it is disabled; this is no URL
}
RAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # despite its name, it works on Linux too


def silence_telemetry() -> None:
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set for the block, and so for the processes that it starts."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def local_ray_variables() -> dict[str, str]:
    """For the processes of a cluster on this machine alone.

    Ray asks cloud metadata addresses who it runs on, unless its home holds a bootstrap file. So it gets a home of its
    own, while the token and the model cache stay the user's.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = cache / "protfad" / "ray-home"
    home.mkdir(parents=True, exist_ok=True)
    if not (bootstrap := home / "ray_bootstrap_config.yaml").exists():
        write_text(bootstrap, "{}\n")
    return (
        NO_TELEMETRY
        | RAY_ON_LOOPBACK
        | {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(cache),
            "RAY_AUTH_TOKEN_PATH": os.environ.get("RAY_AUTH_TOKEN_PATH") or str(_token_file()),
        }
    )


def _token_file() -> Path:
    """Where `ray job submit` looks for the token."""
    file = Path.home() / ".ray" / "auth_token"
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError), os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
        new.write(secrets.token_hex(32))
    return file


if __name__ == "__main__":
    print("\n".join(f"export {name}={value}" for name, value in (NO_TELEMETRY | RAY_ON_LOOPBACK).items()))
