"""`import`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from dyeline.replaying.function_runs import adopt
from dyeline.replaying.scoring import Scores, settle_experiments
from dyeline.running.loops import blocking
from dyeline.running.modules import import_function
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins
from dyeline.span import Importer
from dyeline.store.store import Store, StorePath, names_of


def import_runs_sync(
    *files: str | os.PathLike[str],
    importer: str | Importer | None = None,
    tags: Iterable[str] = (),
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
) -> list[str]:
    """Store the runs in files, folders or `-`, all or none, and return their ids.

    A run that is there already is left. `importer` is asked about each record before the plugins'.
    """
    from dyeline.importing.intake import take_in  # other verbs do not pay for it

    load_plugins(load_settings(settings).updated(plugins=plugins).plugins)
    own = import_function(importer) if isinstance(importer, str) else importer
    ids = take_in(map(Path, files), own, names_of(tags), kept := Store(store))
    adopt(kept)
    if kept.waiting_reports("experiment", Scores):
        blocking(settle_experiments)(kept)
    return ids
