"""libedgetpu on the target: choosing a device, opening it, and saying why that failed."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from conformance import DeviceUnavailable
from conformance_edgetpu import _probe
from conformance_tflite import Runtime, Target, TargetError

_CHOICE = re.compile(r"(usb|pci|)(?::([0-9]+))?")
_PERMISSION_REMEDIES = {
    "usb": "Add the user to the group plugdev, log in again, and replug the device so that the udev rule applies.",
    "pci": 'Add the udev rule SUBSYSTEM=="apex", MODE="0660", GROUP="apex", add the user to that group, and reboot.',
}


class Attached(NamedTuple):
    name: str  # as the delegate's `device` option takes it
    bus: str
    path: str


def parse_choice(choice: str) -> tuple[str, int | None]:
    """The bus, if one is named, and the position among its devices."""
    parts = _CHOICE.fullmatch(choice)
    if parts is None:
        raise DeviceUnavailable(f"device={choice} is not understood. Write usb, pci, usb:N, pci:N or :N.")
    return parts[1], None if parts[2] is None else int(parts[2])


class Library:
    def __init__(self, target: Target, name: str | None) -> None:
        self._target = target
        self.name = name or target.call(_probe.library_name)
        try:
            version = target.library_text(self.name, "edgetpu_version")
        except TargetError as error:
            raise DeviceUnavailable(
                f"{self.name} does not load {target.where} ({error}). Install the package libedgetpu1-std "
                "(https://coral.ai/software), or give its path with --device-option library=PATH."
            ) from None
        if version is None:
            raise DeviceUnavailable(f"{self.name} is not libedgetpu: it has no edgetpu_version. Check `library`.")
        self.version = version

    def attached(self) -> list[Attached]:
        seen: Counter[str] = Counter()
        devices = []
        for bus, path in self._target.call(_probe.list_devices, self.name):
            devices.append(Attached(f"{bus}:{seen[bus]}", bus, path))
            seen[bus] += 1
        return devices

    def candidates(self, choice: str) -> list[Attached]:
        bus, index = parse_choice(choice)
        attached = self.attached()
        if not attached:
            raise DeviceUnavailable(
                f"no Edge TPU is attached {self._target.where}. On USB, `lsusb` must show 1a6e:089a or 18d1:9302: "
                "check the cable. On PCIe, /dev/apex_0 must exist: install the package gasket-dkms. "
                "For a device on another machine, add --device-option target=ssh=USER@HOST."
            )
        matching = [device for device in attached if bus in ("", device.bus)]
        matching = matching if index is None else matching[index : index + 1]
        if not matching:
            names = ", ".join(device.name for device in attached)
            raise DeviceUnavailable(f"no Edge TPU matches device={choice} {self._target.where}. Choose from: {names}.")
        return matching

    @contextmanager
    def open(self, runtime: Runtime, candidates: list[Attached], options: dict[str, str]) -> Iterator[Attached]:
        """The first of these devices that opens, as the runtime's delegate."""
        with ExitStack() as stack:
            for device in candidates:
                try:
                    stack.enter_context(runtime.delegate(self.name, {**options, "device": device.name}))
                except TargetError:
                    continue
                yield device
                return
        raise DeviceUnavailable("\n".join(self._obstacle(device) for device in candidates))

    def _obstacle(self, device: Attached) -> str:
        """The library gives no reason, so look at the device's file."""
        subject = f"the Edge TPU {device.name} {self._target.where}"
        file = self._target.call(_probe.device_file, device.bus, device.path)
        if file and not file["exists"]:
            return f"{subject} has no {file['path']}. In a container, pass in /dev/bus/usb or /dev/apex_N."
        if file and not file["permitted"]:
            return f"no permission to open {subject} ({file['path']}). {_PERMISSION_REMEDIES[device.bus]}"
        if file and file["holders"]:
            return f"{subject} is in use by {', '.join(file['holders'])}. Stop that, or choose another `device`."
        return (
            f"{subject} did not open. It may be in use by another user or a container: stop that. "
            "Otherwise check any `delegate_option`, and replug the device into a port with enough power."
        )
