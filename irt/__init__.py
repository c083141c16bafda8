"""The psychometrics, usable from a notebook. The public names are listed in `__init__.pyi`."""

import lazy_loader

# JAX and ArviZ take seconds to import, so each name loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
