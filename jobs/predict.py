#!/usr/bin/env python
"""`protfad predict`, as a script for a launcher."""

import sys

from protfad_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
