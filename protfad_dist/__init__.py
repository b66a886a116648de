"""Domain-aware protein function prediction: ProtFAD and Domain-PFP."""

__version__ = "0.2.0.dev0"
