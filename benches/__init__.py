"""Benchmarks of isofold against its peers. Run them with `cargo xtask bench [CASE]`."""

import os

# These pin OpenBLAS to an old kernel on some machines, which would slow the peers.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
