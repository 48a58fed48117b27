"""Where a program will call its model, read from its command, environment and settings files."""
