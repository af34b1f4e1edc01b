"""The shared suite on real TVM, here and through its RPC server."""

import os
from pathlib import Path

import tvm

LAYERS = [f"conv2d/C{number}" for number in range(1, 13)]
HARRIS = "harris/mosaic-1x120x161-block2"


def ids(profile, *cases):
    return [f"{case}[{profile}]" for case in cases]


def assert_passes(run_suite, cases, **options):
    run = run_suite("tvm", "--device-level=quick", "-k", " or ".join(cases), options=options)
    assert {case: run.outcomes[case] for case in cases} == dict.fromkeys(cases, "passed"), run.output
    assert (run.status, run.report["device"]["kind"]) == (0, "cpu"), run.output
    return run


def test_the_twelve_layers_harris_and_resnet_pass(run_suite):
    floats = ids("fp32", *LAYERS, HARRIS, "resnet/resnet18-seeded", "resnet/resnet50-seeded")
    assert_passes(run_suite, floats + ids("int8", *LAYERS, HARRIS) + ids("int8-pow2", "conv2d/C5"))


def test_a_board_passes_with_fused_operators_and_is_set_up_twice(run_suite, board):
    cases = ["conv2d/C5", HARRIS, "lifecycle/interleaved-twins", "lifecycle/setup-after-teardown"]
    run = assert_passes(run_suite, ids("fp32", *cases) + ids("int8", "conv2d/C5"), **board, pipeline="target")
    assert f"127.0.0.1:{board['port']}" in run.report["device"]["name"]


def test_a_server_that_dies_in_mid_run_crashes_one_case_and_the_next_passes(run_suite, start_server, tmp_path):
    marker = tmp_path / "died"

    def workpath(name):
        """Runs in the server, whose first session ends at the first upload after the one that setup makes."""
        if name.startswith("program1") and not marker.exists():
            marker.touch()
            os._exit(0)
        return str(Path.cwd() / name)

    def session_starts():
        tvm.register_global_func("tvm.rpc.server.workpath", workpath, override=True)

    def die_once():
        tvm.register_global_func("tvm.rpc.server.start", session_starts, override=True)

    server = start_server(server_init_callback=die_once)
    first, second = cases = ids("fp32", "conv2d/C5", "conv2d/C8")
    run = run_suite("tvm", "-k", " or ".join(cases), options={"host": "127.0.0.1", "port": server.port})
    assert (run.outcomes[first], run.outcomes[second]) == ("crashed", "passed"), run.output
    assert "stopped answering" in run.output
    assert run.status != 0
