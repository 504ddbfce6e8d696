"""The compiled examples do what the docs say."""

import subprocess


def test_the_optimiser_finds_the_pose(program):
    printed = subprocess.check_output([program.with_name("gpudist_example_align")], text=True)
    assert printed == "angle 0.02, shift 0.5, -0.25\n"
