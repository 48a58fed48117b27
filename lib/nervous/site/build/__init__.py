"""Running a build, and replacing the last one's files with its own."""
