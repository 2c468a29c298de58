"""Where relkit keeps a user's own files. Asking for a folder does not create it."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("RELKIT_CACHE_DIR") or platformdirs.user_cache_dir("relkit", appauthor=False))


def config_folder() -> Path:
    return Path(
        os.environ.get("RELKIT_CONFIG_DIR") or platformdirs.user_config_dir("relkit", appauthor=False)
    )
