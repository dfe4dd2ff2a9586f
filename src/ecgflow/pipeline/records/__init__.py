"""`ecgflow.load`: the catalog's databases as Python objects, over the workflow's files."""
