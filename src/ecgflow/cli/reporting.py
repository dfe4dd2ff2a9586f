"""How commands and steps end when something is wrong."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ecgflow.errors import EcgflowError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show what the user can put right as a message. Anything else keeps its traceback."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ecgflow").setLevel(logging.INFO)
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    try:
        yield
    except EcgflowError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sys.exit(f"Error: {error}. Finished results are safe: free some space and run again.")
