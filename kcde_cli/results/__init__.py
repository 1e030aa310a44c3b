"""What a finished study leaves: its records, their summary, and the folder that holds them."""
