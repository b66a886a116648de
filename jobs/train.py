#!/usr/bin/env python
"""`protfad train`, as a script for a launcher."""

import sys

from protfad_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
