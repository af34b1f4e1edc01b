"""Which board the user named, if any. There is no default."""

from collections.abc import Mapping

from conformance import DeviceUnavailable, Options
from conformance_tvm.rpc import Address

_CURRENT = "VTA_RPC"
_OLDER = ("VTA_PYNQ_RPC", "VTA_ULTRA96_RPC")
_USUAL_PORT = 9091


def board_address(options: Options, variables: Mapping[str, str]) -> Address | None:
    """Options come before VTA's variables, and its current variables before the older ones."""
    prefix = _CURRENT if options["host"] else _prefix_in_use(variables)
    host = options["host"] or variables.get(f"{prefix}_HOST")
    if not host:
        for name in ("port", "key", "bitstream"):
            if options[name]:
                raise DeviceUnavailable(f"`{name}` is for a board, and none is named. Set `host` or VTA_RPC_HOST too.")
        return None
    port = options["port"] if options["port"] is not None else variables.get(f"{prefix}_PORT") or _USUAL_PORT
    try:
        return Address(host, int(port))
    except ValueError:
        raise DeviceUnavailable(f"{prefix}_PORT is {port!r}. Set it to a number, such as {_USUAL_PORT}.") from None


def _prefix_in_use(variables: Mapping[str, str]) -> str:
    older = [prefix for prefix in _OLDER if variables.get(f"{prefix}_HOST")]
    if variables.get(f"{_CURRENT}_HOST") or not older:
        return _CURRENT
    if len(older) > 1:
        names = " and ".join(f"{prefix}_HOST" for prefix in older)
        raise DeviceUnavailable(f"{names} each name a board. Choose one with `host` or VTA_RPC_HOST.")
    return older[0]
