"""`pytest --device=edgetpu` from end to end."""

import pytest

from models import tflite_files

CASE, NEXT = "conv2d/C8[int8]", "conv2d/C11[int8]"


@pytest.fixture
def two_cases(run_suite):
    return lambda *args, **more: run_suite("edgetpu", "-k", f"{CASE} or {NEXT}", *args, **more)


def test_all_three_workloads_pass_over_ssh_under_python_3_9(board, run_suite):
    cases = [
        "conv2d/C1[int8]",
        "conv2d/C12[int8-pow2]",
        "harris/mosaic-1x120x161-block2[int8]",
        "harris/mosaic-1x120x161-block2[int8-pow2]",
        "resnet/resnet18-seeded[int8]",
        "resnet/resnet50-seeded[int8]",
        "mobilenet/v2-96[int8]",
        "operators/resnet-max_pool[int8]",
        "operators/resnet-dense[int8]",
    ]
    run = run_suite("edgetpu", "-k", " or ".join(cases), options=board)
    assert (run.status, run.outcomes) == (0, dict.fromkeys(cases, "passed")), run.output
    assert run.report["device"]["kind"] == "simulator"
    assert "kind: simulator" in run.output


def test_it_is_held_to_faithful_rounding_by_default(bench, run_suite):
    run = run_suite("edgetpu", "-k", "conv2d/C8")
    assert run.outcomes == {f"conv2d/C8[{name}-faithful]": "passed" for name in ("int8", "int8-pow2")}, run.output


def test_without_a_coral_the_run_says_what_to_install(run_suite):
    run = run_suite("edgetpu", options={"compiler": "absent_compiler", "library": "libabsent.so"})
    assert run.status != 0
    assert "edgetpu-compiler" in run.output
    assert "libedgetpu1-std" in run.output
    assert "Traceback" not in run.output


def test_a_core_case_left_on_the_cpu_is_no_pass(bench, run_suite):
    bench.inject("compiler-mul")
    harris = "harris/mosaic-1x120x161-block2[int8]"
    run = run_suite("edgetpu", "-k", f"{harris} or {CASE}")
    assert run.outcomes == {CASE: "passed", harris: "unsupported"}
    assert run.status != 0
    assert "MUL: Operation is otherwise supported" in run.output


@pytest.mark.parametrize(
    ("fault", "outcomes", "words"),
    [
        ("wrong", ["failed", "failed"], "one element"),
        ("glitch", ["crashed", "passed"], "check its cable"),
        ("unplug", ["crashed", "not-run"], "no Edge TPU is attached"),
        ("compiler-aborts", ["unsupported", "unsupported"], "Internal compiler error"),
    ],
)
def test_each_fault_has_its_outcome(bench, two_cases, fault, outcomes, words):
    bench.inject(fault)
    run = two_cases()
    assert [run.outcomes[CASE], run.outcomes[NEXT]] == outcomes, run.output
    assert run.status != 0
    assert words in run.output


def test_after_a_crash_the_run_goes_on_with_the_same_stick(bench, two_cases):
    bench.plug("usb1")
    bench.inject("crash")
    run = two_cases(options={"device": "usb:0"})
    assert run.outcomes == {CASE: "crashed", NEXT: "passed"}, run.output
    assert run.status != 0
    assert "powered hub. libedgetpu aborted with: transfer on tag 2 failed" in run.output
    assert [path.parent.name for path in bench.folder.glob("*/firmware")] == ["usb0"]


def test_another_stick_never_takes_over_from_one_that_is_gone(bench, two_cases):
    bench.plug("usb1")
    bench.inject("unplug")
    run = two_cases(options={"device": "usb:0"})
    assert run.outcomes == {CASE: "crashed", NEXT: "not-run"}, run.output
    assert f"came back as Edge TPU at {bench.folder}/usb1" in run.output


def test_a_hang_on_the_board_costs_one_case(bench, board, two_cases):
    bench.inject("hang")
    run = two_cases("--device-timeout", 15, options=board)
    assert run.outcomes == {CASE: "timeout", NEXT: "passed"}, run.output


def test_a_users_quantised_file_is_compiled_and_judged(bench, run_suite, tmp_path):
    (path := tmp_path / "net.tflite").write_bytes(tflite_files.quantised_network(rows=1))  # all that it maps
    run = run_suite("edgetpu", "--device-model", path)
    cases = ["model/net[int8-faithful]", "model/net/segments[int8-faithful]"]
    assert (run.status, run.outcomes) == (0, dict.fromkeys(cases, "passed")), run.output
