"""Checks on a wave's data before it is fitted, and on its scores before they are published."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
