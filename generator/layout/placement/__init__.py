"""Where the objects lie: on a table or in a pile."""
