"""Domain-aware protein function prediction: ProtFAD and Domain-PFP."""

__version__ = "0.1.0"
