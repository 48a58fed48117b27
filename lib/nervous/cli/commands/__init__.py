"""One module a subcommand, named after it, with its click command in `command`."""
