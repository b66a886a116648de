"""C-alpha coordinates from protfad_distB and mmCIF files, placed on the residues of a protein."""

from protfad_dist.formats.structures.chains import Chain, read_chains
from protfad_dist.formats.structures.listing import StructureFile, list_structures
from protfad_dist.formats.structures.placement import Placement, place

__all__ = ["Chain", "Placement", "StructureFile", "list_structures", "place", "read_chains"]
