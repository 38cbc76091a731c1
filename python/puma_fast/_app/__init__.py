"""The application: the command, the studies that it reads from files, and the report."""
