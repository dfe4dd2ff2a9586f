"""CLOPS and its rivals: learning diseases, years, leads and hospitals in turn."""
