"""The `mmmot` command."""
