"""How lessons are added, drafted, imported and found."""
