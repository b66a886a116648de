"""`protfad` for a launcher. What the first rank does alone takes longer than a collective may."""

import sys
import time
from datetime import timedelta
from threading import Event, Thread

from protfad_dist.cli import main
from protfad_dist.common.files import exclusive
from protfad_dist.runtime import deepspeed
from protfad_dist.train import job
from protfad_dist.workflows import runs, study

LIMIT, DELAY = 10, 12


def slowed(function):
    def call(*arguments, **options):
        time.sleep(DELAY)
        return function(*arguments, **options)

    return call


def held_by_another_job(folder, *waiting):
    held = Event()

    def hold():
        with exclusive(folder):
            held.set()
            time.sleep(DELAY)

    if folder.parent.name == "fad":
        Thread(target=hold).start()
        held.wait()
    return exclusive(folder, *waiting)


if __name__ == "__main__":
    deepspeed.TIMEOUT = timedelta(seconds=LIMIT)
    job.calibrate, study.evaluate, runs.exclusive = slowed(job.calibrate), slowed(study.evaluate), held_by_another_job
    sys.exit(main())
