from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    table: Annotated[Path, Argument(help="CSV or xlsx, one wave a row.", readable=False)],
    label: Annotated[str, Option(help="The column of classes.")],
    group: Annotated[
        str | None, Option(help="The column of people, if any has several waves.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the results.")] = Path(),
    positive: Annotated[str | None, Option(help="Set this class alone against the rest.")] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A column to leave out; may be repeated.")
    ] = None,
    max_waves: Annotated[
        int, Option(min=20, max=5000, help="A longer table is sampled down to this.")
    ] = 700,
) -> None:
    """Find where classes of waves differ, and how surely an SVM tells them apart; write a page."""
    from ecgflow.studies.svm.own_table import study_table

    page = study_table(table, label, group, out, positive, ignore or [], max_waves)
    print(f"See {page}")
