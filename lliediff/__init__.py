"""Low-light image enhancement with GLMA and ECA-Diff."""

__version__ = "0.1.0"
