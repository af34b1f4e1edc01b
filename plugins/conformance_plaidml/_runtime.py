"""Starting PlaidML's Keras backend on one device, without plaidml-setup."""

import collections
import collections.abc
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import conformance


@contextmanager
def open_backend(wanted: str | None) -> Iterator[Any]:
    """Point the backend at a device, and give PlaidML's description of it."""
    plaidml = _import_plaidml()
    backend = plaidml.keras.backend
    config = _choose(plaidml, wanted)
    # The backend's own way, PLAIDML_DEVICE_IDS, is read once per process.
    backend._dev = plaidml.Device(backend._ctx, config)
    try:
        yield config
    finally:
        backend._dev = None


def _import_plaidml() -> Any:
    collections.Iterable = collections.abc.Iterable  # type: ignore[attr-defined]  # Keras 2.2.4 imports it from there
    os.environ["KERAS_BACKEND"] = "plaidml.keras.backend"
    os.environ["PLAIDML_TELEMETRY"] = "0"
    os.environ["PLAIDML_EXPERIMENTAL"] = "1"  # otherwise only a few NVIDIA and AMD cards are listed
    try:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["KERAS_HOME"] = folder  # Keras reads its settings there, or writes them
            import keras.backend  # noqa: F401  # must come before the backend, which imports it in turn
        import plaidml.keras.backend
    except Exception as error:  # a missing library or settings file is PlaidML's own exception, not an ImportError
        raise conformance.DeviceUnavailable(
            f"PlaidML cannot be imported ({error}). Run `pip install plaidml-keras==0.7.0` in a virtual environment "
            "of its own, on x86-64: it needs Keras 2.2.4, and looks for its library under the environment's prefix."
        ) from None
    plaidml.quiet()
    return plaidml


def _choose(plaidml: Any, wanted: str | None) -> Any:
    configured = plaidml.settings.device_ids
    plaidml.settings.device_ids = []  # or the others would not be listed
    usable, unmatched = plaidml.devices(plaidml.keras.backend._ctx, return_all=True)
    plaidml.settings.device_ids = configured
    by_id = {str(config): config for config in usable}
    match [wanted] if wanted else configured or list(by_id):
        case [device_id] if device_id in by_id:
            return by_id[device_id]
        case [device_id] if device_id != "list":
            problem = f"PlaidML cannot use {device_id!r}. Check that its OpenCL or Metal driver is installed, or choose"
        case _:
            problem = "Choose"
    lines = [f"{config}: {config.description.decode()}" for config in usable]
    lines += [f"{config}: no settings match it; give some in PLAIDML_CONFIG_FILE" for config in unmatched]
    raise conformance.DeviceUnavailable("\n  ".join([f"{problem} one with --device-option device=ID:", *lines]))
