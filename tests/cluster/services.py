"""Real servers for tests."""

import os
import subprocess

from tests.helpers import started

S3_KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": os.urandom(12).hex()}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def seaweed(weed, folder, ports, address="127.0.0.1", within=()):
    """`ports` are eight, and the first is S3's."""
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    flags = [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    flags += ["-ip=127.0.0.1", f"-s3.ip.bind={address}", "-s3.port.iceberg=0", "-master.telemetry=false"]
    flags += ["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=10MiB"]
    folder.mkdir(exist_ok=True)
    return started(*within, weed, "server", "-s3", f"-dir={folder}", *flags, env=os.environ | S3_KEYS, grace=0, **QUIET)
