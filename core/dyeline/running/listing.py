"""`plugins`: what is installed."""

from collections.abc import Iterable, Mapping
from typing import get_args

from attrs import frozen

from dyeline.adapter import Capability, Claim
from dyeline.registry import registry
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins


@frozen
class InstalledAdapter:
    name: str
    capabilities: Mapping[str, Claim]
    entry: str


@frozen
class FailedPlugin:
    name: str
    error: str


@frozen
class Plugins:
    adapters: tuple[InstalledAdapter, ...]
    failed: tuple[FailedPlugin, ...]


def plugins(plugins: Iterable[str] = (), *, settings: SettingsSource = None) -> Plugins:
    """The adapters that are installed, with what each can do, and the plugins that failed to load."""
    load_plugins(load_settings(settings).updated(plugins=plugins).plugins)
    adapters = (
        InstalledAdapter(
            kind.name,
            {name: kind.capabilities.get(name, Claim("no")) for name in get_args(Capability)},
            kind.entry,
        )
        for kind in sorted(registry().frameworks, key=lambda kind: kind.name)
    )
    failed = (FailedPlugin(name, error) for name, error in sorted(registry().failed.items()))
    return Plugins(tuple(adapters), tuple(failed))
