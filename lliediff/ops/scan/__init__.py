"""The selective scan of Mamba, in several directions over a picture. `reference.py` states what it computes."""

from lliediff.ops.scan.layer import SelectiveScan
from lliediff.ops.scan.operator import BACKENDS, scan_macs, selective_scan
from lliediff.ops.scan.orders import PATTERNS, visiting_order

__all__ = ["BACKENDS", "PATTERNS", "SelectiveScan", "scan_macs", "selective_scan", "visiting_order"]
