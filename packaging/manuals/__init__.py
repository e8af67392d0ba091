"""Makes the man pages and the bash completion from what the programs say of themselves."""
