from protfad_dist.cli.options import NO_OVERRIDES, Data, Overrides


def doctor(*, data: Data = None, overrides: Overrides = NO_OVERRIDES) -> None:
    """Say what this machine has and lacks. It contacts only the data and the tracking server that are set."""
    from protfad_dist.common.console import show_table
    from protfad_dist.workflows.doctor import examine

    show_table(("", "", ""), list(examine(overrides.choose(data=data).settings())))
