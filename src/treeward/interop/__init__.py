"""Everything that exists to speak other tools' names and files."""
