"""One module for each check. A check judges one package under one policy."""
