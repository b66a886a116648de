"""Protein records from FASTA, GenBank, UniProt exports and flat files."""
