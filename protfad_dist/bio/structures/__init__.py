"""C-alpha coordinates from PDB and mmCIF files, placed on the residues of a protein."""

from protfad_dist.bio.structures.chains import Chain, read_chains
from protfad_dist.bio.structures.listing import StructureFile, list_structures
from protfad_dist.bio.structures.placement import Placement, place

__all__ = ["Chain", "Placement", "StructureFile", "list_structures", "place", "read_chains"]
