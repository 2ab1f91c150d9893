"""The `foldwise` command: parse, call the library, print."""
