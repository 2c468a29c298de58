"""One module for each format, with a function `read(path, tree) -> Inventory`."""
