"""`python -m protfad_dist.runtime.head`: a Ray head on loopback that takes jobs. Flags go to `ray start`."""

import os
import sys
from pathlib import Path

from protfad_dist.runtime.environment import local_ray_variables

if __name__ == "__main__":
    # Jobs are started with the head's PATH, so this interpreter must come first in it.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["ray", "start", "--head", "--block", "--dashboard-host=127.0.0.1", "--disable-usage-stats"]
    os.execvpe("ray", [*command, *sys.argv[1:]], os.environ | local_ray_variables() | {"PATH": path})
