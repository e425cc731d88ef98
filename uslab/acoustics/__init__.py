"""Linear pulse-echo acoustics: probes, their fields and PSFs, and frames from point scatterers."""

from uslab.acoustics.beam import echoes, trim
from uslab.acoustics.fields import field
from uslab.acoustics.probes import CARDIAC, RMV_707B, VF10_5, Array, Piston, Probe
from uslab.acoustics.psfs import gabor_psf, psf, width
from uslab.acoustics.pulses import absorption, pulse_spectrum
from uslab.acoustics.scanning import scan

__all__ = [
    "CARDIAC",
    "RMV_707B",
    "VF10_5",
    "Array",
    "Piston",
    "Probe",
    "absorption",
    "echoes",
    "field",
    "gabor_psf",
    "psf",
    "pulse_spectrum",
    "scan",
    "trim",
    "width",
]
