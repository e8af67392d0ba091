"""Makes each ABI's header, entry points and list of exports from the tables in api/."""
