"""The mathematics of the networks and their losses."""
