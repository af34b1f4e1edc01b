"""Faults that a comparison of outputs would miss, or could not name."""

from pathlib import Path

import numpy as np
import pytest

from conformance import Graph
from conformance._errors import Crashed, Declined, DeviceError
from conformance._profile import PROFILES
from conformance._trial import Trial

FAULTY_RELU = Path(__file__).parent / "faulty" / "relu.cu"


@pytest.fixture(scope="module")
def bench(bench_with):
    bench = bench_with({"kernel.relu": str(FAULTY_RELU)})
    bench.open()
    return bench


@pytest.fixture(params=["fp32", "int8"])
def trial(request, bench):
    return Trial(bench, PROFILES[request.param], seed=0, case_id="relu")


def relu(trial, size, then_pool=False):
    graph = Graph()
    y = graph.relu(graph.input((1, 1, 1, size)))
    program = graph.program(graph.max_pool(y, (1, size)) if then_pool else y)
    return trial.prepare(program, np.linspace(-1, 1, size).reshape(1, 1, 1, size))


@pytest.mark.parametrize(
    ("size", "message"),
    [
        pytest.param(101, r"wrote outside y.* from y\[101\] to y\[101\]", id="overrun"),
        pytest.param(102, r"wrote outside y.* from y\[-1\] to y\[-1\]", id="underrun"),
        pytest.param(103, r"wrote outside x.* from x\[105\]", id="past-the-input"),
        pytest.param(104, r"wrote outside y.* from y\[104\]", id="overrun-with-the-poison"),
        pytest.param(105, r"left 52 of 105 elements unwritten, the first at \[0, 0, 0, 0\]", id="expects-zeros"),
        pytest.param(300, r"grid \(1, 1, 1\).* left 44 of 300 .* first at \[0, 0, 0, 256\]", id="short-grid"),
        pytest.param(109, r"grid \(1, 65536, 1\).*cuLaunchKernel failed: invalid argument", id="grid-over-the-limit"),
    ],
)
def test_a_fault_is_named_and_the_device_carries_on(trial, size, message):
    with pytest.raises(DeviceError, match=f"relu_(f32|i8) .*{message}"):
        trial.run_all(relu(trial, size))
    trial.run_all(relu(trial, 100))


def test_an_unwritten_element_is_found_where_the_next_layer_would_hide_it(trial):
    with pytest.raises(DeviceError, match=r"left 1 of 107 elements unwritten, the first at \[0, 0, 0, 5\]"):
        trial.run_all(relu(trial, 107, then_pool=True))


def test_an_int8_answer_may_equal_either_poison(bench):
    trial = Trial(bench, PROFILES["int8"], seed=0, case_id="reshape")
    graph = Graph()
    program = graph.program(graph.reshape(graph.input((256,)), (16, 16)))
    (outputs,) = trial.check(program, np.arange(-128, 128))
    assert len(np.unique(outputs[program.outputs[0].name])) == 256


def test_an_illegal_address_loses_the_device_which_then_comes_back(bench):
    trial = Trial(bench, PROFILES["fp32"], seed=0, case_id="relu")
    with pytest.raises(Crashed, match=r"relu_f32 .*illegal memory access"):
        trial.run_all(relu(trial, 108))
    trial.run_all(relu(trial, 100))


def test_a_kernel_may_decline(trial):
    with pytest.raises(Declined, match=r"_launch declines an input of shape \(1, 1, 1, 110\)"):
        trial.run_all(relu(trial, 110))


def test_a_kernel_gets_large_shared_memory_and_keeps_it_when_another_node_needs_less(trial):
    with trial.load(relu(trial, 111)) as more, trial.load(relu(trial, 112)) as less:
        assert more(0)
        assert less(0)


def test_memory_is_counted_and_given_back_also_after_a_fault(bench):
    trial = Trial(bench, PROFILES["fp32"], seed=0, case_id="relu")
    trial.run_all(relu(trial, 100))
    before = bench.call("memory")["device"]
    with trial.load(relu(trial, 2**21)):
        assert bench.call("memory")["device"] >= before + 2 * 4 * 2**21
    with pytest.raises(DeviceError):
        trial.run_all(relu(trial, 101))
    assert bench.call("memory")["device"] == before


def test_float64_input_never_reaches_a_float_kernel(bench):
    subject = relu(Trial(bench, PROFILES["fp32"], seed=0, case_id="relu"), 100)
    handle, _ = bench.call("load", subject.program)
    with pytest.raises(DeviceError, match=r"take float32 .* not float64"):
        bench.call("run", handle, {"input0": subject.samples[0]["input0"].astype(np.float64)})
    bench.call("unload", handle)


def test_a_size_that_32_bits_cannot_index_is_declined(bench):
    graph = Graph()
    program = graph.program(graph.max_pool(graph.input((1, 1, 2, 2)), 1, strides=2**31))
    with pytest.raises(Declined, match="32 bits"):
        bench.call("load", program)
