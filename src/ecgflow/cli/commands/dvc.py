from argparse import ArgumentParser
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from ecgflow.cli.commands.run import CONTEXT as CONTEXT


def command(
    context: Context,
    links: Annotated[bool, Option("--links", help="Only refresh the links in .inputs.")] = False,
) -> None:
    """Set DVC up in this folder; takes the --configfile and --config of `ecgflow run`.

    For example: ecgflow dvc --configfile mine.yaml --config name=longer
    """
    from ecgflow.config.load import gather_overrides, load_config, parse_settings
    from ecgflow.pipeline import dvc_links, dvc_setup

    # Like Snakemake's, and unlike typer's, these options take several values.
    parser = ArgumentParser("ecgflow dvc")
    parser.add_argument("--configfiles", "--configfile", nargs="+", default=[], type=Path)
    parser.add_argument("--config", "-C", nargs="+", default=[])
    given = parser.parse_args(context.args)
    config = load_config(gather_overrides(given.configfiles, parse_settings(given.config)))
    if not links:
        dvc_setup.set_up(config, given.configfiles, context.args)
    dvc_setup.check_pipeline(config, [] if links else context.args)
    dvc_links.refresh_links(config)
    if not links:
        print("DVC is set up. Next: dvc repro; git add --all; git commit")
