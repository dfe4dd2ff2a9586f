"""One module a command: `command` is its function, and the module's name is its name.

Each is imported for `ecgflow --help`, so heavy imports happen inside the function.
"""
