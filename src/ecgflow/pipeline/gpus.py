"""Share this machine's GPUs among local jobs, without importing torch."""

import os
import shutil
import subprocess
from contextlib import suppress
from importlib.metadata import version
from itertools import count

from filelock import FileLock, Timeout

from ecgflow.pipeline.state import STATE
from ecgflow.storage import lock

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def local_cards() -> list[str]:
    """The GPUs that torch may use here, as `CUDA_VISIBLE_DEVICES` names them."""
    if _VISIBLE in os.environ:
        return [card for card in os.environ[_VISIBLE].split(",") if card not in ("", "-1")]
    if not shutil.which("nvidia-smi") or version("torch").endswith("+cpu"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.split()


def claim_card(cards: list[str], wanted: int) -> FileLock | None:
    """Show this process one of the cards while the lock lives, or none if its job asked for none.

    Snakemake counts GPUs but does not say which is whose, so a job locks the first free slot. Slots
    beyond the cards go round them again.
    """
    os.environ[_VISIBLE] = ""
    for slot in count() if wanted else ():
        with suppress(Timeout):
            (claim := lock(STATE / f"gpu{slot}")).acquire(timeout=0)
            os.environ[_VISIBLE] = cards[slot % len(cards)]
            return claim
    return None
