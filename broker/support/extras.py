"""The optional parts of an install, and what to say when one is missing."""

from functools import cache
from importlib.util import find_spec

from broker.support.errors import TillsignError

_MODULES = {
    "image": ("cv2", "PIL", "pi_heif", "pypdfium2", "sklearn"),
    "train": ("torch", "onnx", "onnxscript", "dtaidistance", "joblib"),
    "privacy": ("opendp",),
}


@cache
def has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: str, failure: type[TillsignError] = TillsignError) -> None:
    if not has_extra(extra):
        raise failure(_advice(extra))


def advice_for(error: ModuleNotFoundError) -> str | None:
    """What to install, if the module that was not found belongs to an extra."""
    module = str(error.name).split(".")[0]
    return next((_advice(extra) for extra, names in _MODULES.items() if module in names), None)


def _advice(extra: str) -> str:
    return f'this needs the {extra} extra: pip install ".[{extra}]"'
