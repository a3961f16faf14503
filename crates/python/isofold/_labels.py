"""Converts class labels to the indices that the engine stores, and back."""

import json

import numpy as np

from ._inputs import Array

_MAX_CLASSES = 65_535
_LABEL_TYPES = {"b": "boolean", "i": "integer", "u": "integer", "f": "float"}


def find_classes(y: object, row_count: int) -> tuple[Array, Array] | None:
    """Return the sorted classes of `y` and each row's index into them, or `None` if `y` is no class labels.

    A pipeline passes every kind of target to a transformer, so another kind is not an error.
    """
    try:
        values = np.asarray(y)
        if values.shape not in ((row_count,), (row_count, 1)):
            return None
        classes, indices = np.unique(values.ravel(), return_inverse=True)
    except (TypeError, ValueError):  # Ragged rows, or values that cannot be ordered.
        return None
    is_continuous = classes.dtype.kind == "f" and bool(np.any(classes != np.floor(classes)))
    return None if is_continuous or len(classes) > _MAX_CLASSES else (classes, indices.astype(np.uint16))


def encode_classes(classes: Array) -> str:
    """Return the JSON of a model's `labels`."""
    label_type = _LABEL_TYPES.get(classes.dtype.kind, "text")
    if label_type == "integer" and classes[-1] > np.iinfo(np.int64).max:
        label_type = "text"
    names = [str(value).lower() if label_type == "boolean" else str(value) for value in classes]
    return json.dumps({"column": "y", "type": label_type, "classes": names})


def decode_classes(labels_json: str) -> Array:
    """Return the classes in the JSON of a model's `labels`, in their type."""
    labels = json.loads(labels_json)
    names = np.array(labels["classes"], dtype=object)
    if labels["type"] == "boolean":
        return np.asarray(names == "true")
    return names.astype({"integer": np.int64, "float": np.float64, "text": object}[labels["type"]])
