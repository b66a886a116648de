"""The sources of evidence, one file each, and the blend that turns what they say into scores."""
