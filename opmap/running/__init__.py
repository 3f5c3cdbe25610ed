"""Running compilers: jobs, child processes, and watching a command."""
