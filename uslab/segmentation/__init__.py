"""Level sets, and the wall of the left ventricle in short-axis images (Alessandrini, chapters 6 to 8).

This is research software, not a medical device.
"""

from uslab.segmentation import indices
from uslab.segmentation.metrics import Score, score
from uslab.segmentation.myocardium import Segmentation, segment_myocardium

__all__ = ["Score", "Segmentation", "indices", "score", "segment_myocardium"]
