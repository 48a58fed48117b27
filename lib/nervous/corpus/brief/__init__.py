"""What an agent reads when it boots."""
