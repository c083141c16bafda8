"""Biclustering of graded answers by unfolding (Kosugi, Shojima and Shimizu)."""
