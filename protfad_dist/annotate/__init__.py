"""From scores to calls, with their support, and to the files that users get."""
