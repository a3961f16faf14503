import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_swiss_roll

from isofold import Isomap, _native


def test_thread_count_does_not_change_results(roll):
    serial, parallel = (Isomap(n_neighbors=8, n_jobs=n_jobs).fit(roll) for n_jobs in (1, 3))
    assert_array_equal(serial.embedding_, parallel.embedding_)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(parallel.transform, np.split(roll + 0.1, 30))
    assert_array_equal(np.vstack(list(parts)), serial.transform(roll + 0.1))


def test_ctrl_c_interrupts_a_fit(monkeypatch, points):
    # Floyd-Warshall would take many seconds, and the timer can fire only while the GIL is released.
    rows, fit = make_swiss_roll(12_000, random_state=0)[0].astype(np.float32), _native.fit_array

    def fit_and_interrupt(*args):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        return fit(*args)

    isomap = Isomap(path_method="FW", landmarks="all", n_jobs=1)
    with monkeypatch.context() as patch:
        patch.setattr(_native, "fit_array", fit_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            isomap.fit(rows)
    assert isomap.fit_transform(points).shape == (160, 2)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_process_creates_its_own_thread_pool(points):
    isomap = Isomap().fit(points)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        embedding = pool.apply_async(isomap.transform, [points + 0.1]).get(timeout=60)
    assert_array_equal(embedding, isomap.transform(points + 0.1))
