"""What a study records of each fit: its distances from the true law."""
