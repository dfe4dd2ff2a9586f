"""What a config asks for, where it is kept, and whether it is there."""
