"""What every command and step sets up for its process."""

import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ecgflow.errors import EcgflowError


@contextmanager
def process_setup() -> Iterator[None]:
    """Show what the user can put right as a message. Anything else keeps its traceback."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ecgflow").setLevel(logging.INFO)
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may hold bytes that are no text.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Sweeping the libraries' long-lived objects, on import and at exit, costs about a second.
    gc.set_threshold(200_000)
    try:
        yield
    except EcgflowError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sys.exit(f"Error: {error}. Finished results are safe: free some space and run again.")
    finally:
        gc.freeze()
