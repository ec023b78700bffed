"""Measures of flatness and of freedom for neural classifiers.

``__init__.pyi`` lists the library's names and then the book's helpers. Each loads on first use, so importing the
package costs neither PyTorch nor the compiled kernel.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
