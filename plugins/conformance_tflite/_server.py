"""Runs on a target, under execnet: calls functions of the modules that the host sends. Keep to Python 3.7."""

from __future__ import annotations

import faulthandler
import os
import queue
from typing import Any


def ready() -> None:
    """Nothing: the host calls it to see that the target answers."""


def serve(channel: Any) -> None:
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    modules: dict[str, dict[str, Any]] = {}

    def receive(request: Any) -> None:
        if request is None:  # the host is gone: let go of the device, even in the middle of a call that hangs
            os._exit(0)
        requests.put(request)

    faulthandler.enable()
    channel.setcallback(receive, endmarker=None)
    while True:
        module, source, function, arguments = requests.get()
        try:
            if source is not None:
                namespace = {"__name__": module}
                exec(compile(source, module, "exec"), namespace)
                modules[module] = namespace
            channel.send((None, modules[module][function](*arguments)))
        except Exception as error:
            channel.send((str(error) or repr(error), None))


if __name__ == "__channelexec__":
    serve(globals()["channel"])
