"""InterPro matches from InterProScan, protein2ipr, the Matches API and UniProt.

`split_domains` cuts a file into chunks, `parse_domains` turns each into rows wherever it runs, and `merge_matches`
reduces the rows of a protein to its domains.
"""

from protfad_dist.formats.domains.chunks import SCHEMA, Chunk, parse_domains, split_domains
from protfad_dist.formats.domains.merge import merge_matches

__all__ = ["SCHEMA", "Chunk", "merge_matches", "parse_domains", "split_domains"]
