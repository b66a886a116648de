import sys

from protfad_dist.cli.options import NO_OVERRIDES, Data, Overrides


def inspect(*, data: Data = None, table: bool = False, overrides: Overrides = NO_OVERRIDES) -> None:
    """Show what a data folder holds, and check its files.

    Parameters
    ----------
    table
        Print a TSV row for each input protein instead.
    """
    from protfad_dist.common.tsv import write_tsv
    from protfad_dist.report.data import protein_table, summary
    from protfad_dist.shards.reader import Data
    from protfad_dist.workflows.common import data_folder

    opened = Data(data_folder(overrides.choose(data=data).settings()))
    if table:
        write_tsv(sys.stdout.buffer, protein_table(opened))
    else:
        opened.verify()
        print(summary(opened))
