"""The contract between the data half and the training half: what a data folder holds, and how it is read."""
