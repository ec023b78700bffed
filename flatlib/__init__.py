"""Measures of flatness and of freedom for neural classifiers.

The public names are listed in ``__init__.pyi`` and load on first use, so importing the package costs neither PyTorch
nor the compiled kernel.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
