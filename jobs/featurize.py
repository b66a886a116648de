#!/usr/bin/env python
"""`protfad featurize`, as a script for a launcher."""

import sys

from protfad_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["featurize", *sys.argv[1:]]))
