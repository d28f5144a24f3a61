"""What a report is, how it ends, and the folder that it is stored in."""
