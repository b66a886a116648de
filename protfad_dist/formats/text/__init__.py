"""From bytes to lines, cells and records: what the readers of all subjects share."""
