"""An explorer's page, read from Python."""

import json
import re
import zlib
from base64 import b64decode

import numpy as np
import pandas as pd


def page_data(file):
    """The page's table of examples, and its arrays."""
    text = re.search(r'type="application/json">(.*?)</script>', file.read_text("utf-8"))[1]
    data = json.loads(text)
    arrays = {
        name: np.frombuffer(zlib.decompress(b64decode(packed["content"])), packed["type"])
        for name, packed in data["arrays"].items()
    }
    return pd.DataFrame(dict(data["columns"])), arrays
