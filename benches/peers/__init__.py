"""The fastest known alternative for each job, from file to file."""
