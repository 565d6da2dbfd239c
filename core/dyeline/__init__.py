"""Dye tracing for AI agents."""

from importlib import import_module

# The names live in dyeline.api and load on first use, so that `dyeline --help` pays for none.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from dyeline.api import *  # noqa: F403
else:

    def __getattr__(name):  # noqa: ANN001, ANN202
        api = import_module("dyeline.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'dyeline' has no attribute {name!r}")
        globals()[name] = getattr(api, name)
        return globals()[name]

    def __dir__():  # noqa: ANN202
        return import_module("dyeline.api").__all__
