"""Putting tests on one scale: linking constants, anchor screening, the linked fit and its error."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
