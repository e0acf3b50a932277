"""A fitted tree in other forms."""
