from pathlib import Path


def demo(*, out: Path = Path("work/demo")) -> None:
    """Run the whole pipeline on a small synthetic proteome.

    Parameters
    ----------
    out
        The folder for its inputs, shards, model and reports.
    """
    from protfad_dist.workflows.demo import demo

    demo(out)
