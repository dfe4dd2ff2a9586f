"""Tables that are safe to open in a spreadsheet."""

import pandas as pd


def spreadsheet_csv(table: pd.DataFrame, mark_ascii: bool = True) -> bytes:
    """Text stays on one line, and gets an apostrophe where a spreadsheet would run it.

    Excel reads UTF-8 only after a byte-order mark. Without `mark_ascii`, plain ASCII gets none.
    """

    def safe(text: str) -> str:
        text = " ".join(text.split())
        would_run = text.startswith(tuple("=+-@")) and pd.isna(pd.to_numeric(text, errors="coerce"))
        return f"'{text}" if would_run else text

    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map({t: safe(str(t)) for t in table[name].dropna().unique()})
    text = str(table.to_csv(index=False, float_format="%.7g"))
    return text.encode("utf-8-sig" if mark_ascii or not text.isascii() else "ascii")
