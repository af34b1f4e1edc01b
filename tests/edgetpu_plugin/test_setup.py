"""Each way in which a lab can be wrong has its cause and its remedy."""

import fcntl
import os
import shutil
import sys

import pytest

import conformance_edgetpu
from conformance import DeviceUnavailable


def refusal(bench, **options):
    with pytest.raises(DeviceUnavailable) as caught, bench.open(**options):
        pass
    return str(caught.value)


def test_reports_versions_and_that_it_is_a_simulator(bench):
    with bench.open() as device:
        assert (device.name, device.kind) == ("Edge TPU usb:0", "simulator")
        assert device.versions["edgetpu_compiler"] == "16.0.simulator"
        assert device.versions["libedgetpu"] == "BuildLabel(simulator), RuntimeVersion(14)"
        assert "litert" in device.versions


def test_all_that_is_missing_is_named_at_once(bench):
    target = f"popen//python={sys.executable} -S"
    message = refusal(bench, compiler="absent_compiler", library="libabsent.so", target=target)
    for remedy in ("edgetpu-compiler", "pip install tflite-runtime", "libedgetpu1-std"):
        assert remedy in message


def test_no_device(empty_bench):
    assert "no Edge TPU is attached" in refusal(empty_bench)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compiler": "true"}, "not the Edge TPU compiler"),
        ({"library": "libm.so.6"}, "not libedgetpu"),
        ({"device": "usb:1"}, "Choose from: usb:0"),
        ({"device": "pci"}, "Choose from: usb:0"),
        ({"device": "usb:-1"}, "Write usb, pci"),
        ({"compile_timeout": "nan"}, "give 1 to"),
        ({"delegate_option.device": "usb"}, "with the option `device`"),
        ({"delegate_option.Performance": "Ludicrous"}, "check any `delegate_option`"),
    ],
)
def test_wrong_options(bench, options, message):
    assert message in refusal(bench, **options)


@pytest.mark.parametrize(("choice", "name"), [("", "pci:0"), ("usb", "usb:0"), ("usb:1", "usb:1"), (":1", "usb:0")])
def test_choosing_a_device(bench, choice, name):
    bench.plug("usb1")
    bench.plug("apex_0")
    with bench.open(device=choice) as device:
        assert device.name == f"Edge TPU {name}"


def test_a_device_in_use_is_passed_over_or_its_holder_named(bench):
    with bench.plug("apex_0").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        message = refusal(bench, device="pci")
        assert "in use by" in message
        assert f"pid {os.getpid()}" in message
        with bench.open() as device:
            assert device.name == "Edge TPU usb:0"


@pytest.mark.parametrize(("name", "remedy"), [("usb0", "group plugdev"), ("apex_0", 'GROUP="apex"')])
def test_no_permission(empty_bench, name, remedy):
    empty_bench.plug(name).chmod(0)
    ordinary = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""  # root ignores file modes
    message = refusal(empty_bench, target=f"popen//python={ordinary}{sys.executable}")
    assert "no permission" in message
    assert remedy in message


def test_a_container_without_the_device_file(empty_bench):
    empty_bench.plug("usb0").unlink()
    assert "In a container" in refusal(empty_bench)


@pytest.mark.parametrize(("fault", "cause"), [("mismatch", "SIGSEGV"), ("old-library", "requires runtime version")])
def test_a_library_that_does_not_match(bench, fault, cause):
    bench.inject(fault)
    message = refusal(bench)
    assert cause in message
    assert "does not match LiteRT" in message
    assert "target=popen//python=python3.9" in message


def test_a_compiler_for_another_machine(bench, tmp_path):
    foreign = shutil.copy(bench.tools / "edgetpu_compiler", tmp_path)
    (tmp_path / "edgetpu_compiler").write_bytes(b"\x7fELF")
    assert "x86-64 Linux" in refusal(bench, compiler=foreign)


def test_only_runs_on_the_same_device_take_turns():
    def identity(device, target=None):
        return conformance_edgetpu.conformance_identity({"device": device, "target": target})

    assert identity("") == identity("usb", "popen//python=python3.9")
    assert len({identity("usb:0"), identity("usb:1"), identity("usb:0", "ssh=pi@board")}) == 3
