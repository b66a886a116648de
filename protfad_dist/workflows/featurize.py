"""Featurization on Ray, recorded in MLflow."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from protfad_dist.common.console import say
from protfad_dist.common.storage import open_store
from protfad_dist.config.schema import Settings
from protfad_dist.featurize import job
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.runtime.ray import RayPool
from protfad_dist.runtime.tracking import RunHeader, track
from protfad_dist.shards.manifest import NAME
from protfad_dist.workflows.common import data_folder
from protfad_dist.workflows.results import FeaturizedData


def featurize(settings: Settings) -> FeaturizedData:
    folder = data_folder(settings)
    machine = settings.machine
    started = time.monotonic()
    with RayPool(machine) if machine.ray else nullcontext(LocalPool(machine.precision)) as pool:
        manifest, built = job.featurize(folder, settings.inputs, pool)
    result = FeaturizedData(folder, manifest.counts, manifest.notes + manifest.caveats)
    seconds = time.monotonic() - started
    for note in result.notes:
        say(note)
    say(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in manifest.counts.items() if count))
    if built is None:
        say(f"{folder} is up to date")
        return result
    say(
        f"Wrote {built.written} of {len(manifest.shards)} shards to {folder} in {seconds:.0f} s; "
        f"the embedder ran on {built.computed_residues:,} residues"
    )
    params = {"inputs": settings.inputs.model_dump(mode="json"), "data": folder, "data_digest": manifest.digest}
    header = RunHeader(f"featurize {open_store(folder).name}", params, {"job": "featurize"})
    with track(settings.tracking, header) as run:
        run.log(manifest.counts | {"seconds": seconds, "residues_per_second": manifest.counts["residues"] / seconds})
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            (file := Path(scratch) / NAME).write_bytes(manifest.encode())
            run.attach(file)
    return result
