"""Domain-aware protein function prediction: ProtFAD and Domain-PFP."""
