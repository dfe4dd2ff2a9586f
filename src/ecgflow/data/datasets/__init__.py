"""The catalog of public databases, and the readers of those that are no long WFDB records.

A reader takes the source's folder and the names of the wanted files in it. It returns the arrays
to cache, by name, and under `notes` any remarks for the log. The catalog cites each database.
"""
