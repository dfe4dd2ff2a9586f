"""One module a command: `command` is its function, and the module's name is its name.

`CONTEXT`, if there is one, holds its typer context settings. Each module is imported for
`ecgflow --help`, so heavy imports happen inside the function.
"""
