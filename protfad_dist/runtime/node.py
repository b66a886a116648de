"""`python -m protfad_dist.runtime.node`: a Ray node, until it is interrupted. Flags go to `ray start`.

Without any, it is a head on loopback. `--node-ip-address=IP` lets others join it, and `--address=IP:6379` joins one.
"""

import os
import sys
from pathlib import Path

from protfad_dist.runtime.environment import RAY_ON_LOOPBACK, local_ray_variables

if __name__ == "__main__":
    flags = {word.partition("=")[0] for word in sys.argv[1:]}
    # Jobs are started with the head's PATH, so this interpreter must come first in it.
    variables = local_ray_variables() | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if flags & {"--address", "--node-ip-address"}:
        variables |= dict.fromkeys(RAY_ON_LOOPBACK, "1") | {"RAY_AUTH_MODE": "token"}
    role = [] if "--address" in flags else ["--head", "--dashboard-host=127.0.0.1"]
    os.execvpe(
        "ray", ["ray", "start", "--block", "--disable-usage-stats", *role, *sys.argv[1:]], os.environ | variables
    )
