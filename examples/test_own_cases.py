"""A vendor's own cases. Run them with `pytest --device=NAME examples/test_own_cases.py`."""

import numpy as np
import pytest

import conformance


def test_wide_kernel(check):
    """Runs once for each of the device's profiles, on inputs drawn from the seed."""
    graph = conformance.Graph()
    weights = np.random.default_rng(0).normal(size=(8, 3, 1, 9))
    check(graph.program(graph.relu(graph.conv2d(graph.input((1, 3, 32, 32)), weights, pads=(0, 4, 0, 4)))))


@pytest.mark.device_profiles("fp32")
def test_corner_of_a_square(check):
    """With an input of its own, and a further assertion on the judged output."""
    image = np.zeros((1, 1, 16, 16))
    image[..., 8:, 8:] = 1
    graph = conformance.Graph()
    response = graph.harris(graph.input(image.shape), block=3)
    (outputs,) = check(graph.program(response), image)
    assert np.unravel_index(outputs[response.name].argmax(), image.shape) == (0, 0, 8, 8)


def test_the_device_names_itself(device):
    """Attributes and methods of the plugin's device are reached in its worker."""
    assert device.name
    assert device.kind in ("hardware", "cpu", "simulator")
