"""Isomap, MDS and Mapper for scikit-learn, Arrow and Spark, on a Rust engine."""

from ._files import embed, inverse_transform, transform
from ._isomap import Isomap
from ._mapper import Mapper
from ._mds import MDS, ClassicalMDS
from ._model import IsofoldWarning, Model, load
from ._native import VERSION as __version__
from ._plot import Figure, plot
from ._tables import fit, impute

__all__ = [
    "MDS",
    "ClassicalMDS",
    "Figure",
    "IsofoldWarning",
    "Isomap",
    "Mapper",
    "Model",
    "__version__",
    "embed",
    "fit",
    "impute",
    "inverse_transform",
    "load",
    "plot",
    "transform",
]
