"""Featurization on Ray, recorded in MLflow."""

import tempfile
import time
from pathlib import Path

from protfad_dist.common.console import say
from protfad_dist.common.storage import open_store
from protfad_dist.config.schema import Settings
from protfad_dist.featurize import job
from protfad_dist.runtime.ray import RayPool
from protfad_dist.runtime.tracking import track
from protfad_dist.shards.manifest import NAME, Manifest
from protfad_dist.workflows.common import data_folder


def featurize(settings: Settings) -> Manifest:
    folder, started = data_folder(settings), time.monotonic()
    with RayPool(settings.machine) as pool:
        manifest, built = job.featurize(folder, settings.inputs, pool)
    seconds = time.monotonic() - started
    for note in manifest.notes + manifest.caveats:
        say(note)
    say(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in manifest.counts.items() if count))
    if built is None:
        say(f"{folder} is up to date")
        return manifest
    say(
        f"Wrote {built.written} of {len(manifest.shards)} shards to {folder} in {seconds:.0f} s; "
        f"ESM-2 ran on {built.computed_residues:,} residues"
    )
    params = {"inputs": settings.inputs.model_dump(mode="json"), "data": folder, "data_digest": manifest.digest}
    with track(settings.tracking, f"featurize {open_store(folder).name}", params, {"job": "featurize"}) as run:
        run.log(manifest.counts | {"seconds": seconds, "residues_per_second": manifest.counts["residues"] / seconds})
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            (file := Path(scratch) / NAME).write_bytes(manifest.encode())
            run.attach(file)
    return manifest
