"""One thin module a command, imported when used: parse, call, print."""
