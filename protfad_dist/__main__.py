"""`python -m protfad_dist`, and `deepspeed --module protfad_dist`."""

from protfad_dist.cli import main

raise SystemExit(main())
