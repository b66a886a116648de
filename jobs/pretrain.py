#!/usr/bin/env python
"""`protfad pretrain`, as a script for a launcher."""

import sys

from protfad_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", *sys.argv[1:]]))
