import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_swiss_roll

DEBUG_BUILD = Path(__file__).parents[3] / "target/debug/isofold"


@pytest.fixture(scope="session")
def command_path():
    return os.environ.get("ISOFOLD", DEBUG_BUILD)


@pytest.fixture(scope="session")
def run_command(command_path):
    """Return a function that runs the `isofold` command with the given arguments."""

    def run_isofold(*args):
        subprocess.run([command_path, *map(str, args)], check=True)

    return run_isofold


@pytest.fixture
def roll():
    return make_swiss_roll(900, random_state=0)[0]


@pytest.fixture
def points():
    """Return an array of shape (160, 4) with no tied distances and no repeated eigenvalues."""
    return np.random.default_rng(0).normal(size=(160, 4)) * [4, 3, 2, 1]
