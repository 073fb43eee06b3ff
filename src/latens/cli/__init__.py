"""The latens command: parse, call one function, print."""
