"""Picking one array from a file of named variables, with the settings that lie beside it."""

import math
import re
from posixpath import basename, dirname
from typing import Any

import numpy as np

from uslab.frame import KINDS
from uslab.io.stored import Stored

# Variables beside the array, by their names in lower case without underscores.
_SETTINGS = {
    "sampling_frequency": "fs|fsampling|samplingfrequency|samplingfreq|sampl(ing|e)rate",
    "center_frequency": "fc|f0|fcentral|cent(er|re)frequency|cent(er|re)freq",
    "demodulation_frequency": "fdemod|demodfreq|(de)?modulationfrequency",
    "sound_speed": "c|c0|soundspeed|speedofsound",
    "start_time": "t0|starttime|initialtime",
}
_ELEMENTS = "n?(x|num|numberof|xnumof)?elements"
_TRANSMISSION = "txdelays?|transmitdelays?|correctiontimeshift"
_ANGLES = "thetas?|azimuth(axis)?|(beam|line|scan)?angles"
# Short names are used for other things too, so these count only at a physical value.
_PLAUSIBLE = {"sound_speed": (300, 7000), "start_time": (-1e-3, 1e-3)}
_KIND_NAMES = {"rf": "rf", "rfdata": "rf", "envelope": "envelope", "bmode": "bmode", "image": "image"}
_CHANNEL_NAMES = re.compile(r"channel_?(data|rf)|rcvdata", re.IGNORECASE)
_CHANNEL_DATA = (
    "this looks like channel data, one signal for each element. uslab does not beamform: do that first, for"
    " example with MUST, PyMUST or USTB, and save the RF or IQ image. If it is one, give beamformed=True"
)
_LISTED = 20


def choose(variables: dict[str, Stored], key: str | None, *, beamformed: bool, option: str) -> Stored:
    """The array that `key` names, or the only one. `option` is what messages call the key."""
    images = {name: item for name, item in variables.items() if sum(n > 1 for n in item.shape) >= 2}
    if not images:
        raise ValueError("it holds no numeric array of two or more dimensions (pickled objects are not read)")
    wanted = f"/{(key or '').strip('/')}/"
    names = (
        [name for name in images if f"/{name}/" == wanted or not key]
        or [name for name in images if f"/{name}/".endswith(wanted.replace(".", "/"))]
        or [name for name in images if wanted.replace(".", "/") in f"/{name}/"]
    )
    occupied = set(map(dirname, images))
    channels = [
        name for name in names[:_LISTED] if not beamformed and _is_channels(name, variables, occupied)
    ]
    if len(names) != 1:
        listed = [f"{name} {images[name].shape}" for name in names or images]
        problem = "it holds several arrays" if names else f"it holds no array called {key!r}"
        more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
        advice = f". Of {channels[0]}: {_CHANNEL_DATA}" if channels else ""
        raise ValueError(f"{problem}; give {option}= one of: {', '.join(listed[:_LISTED])}{more}{advice}")
    if channels:
        raise ValueError(_CHANNEL_DATA)
    return _describe(names[0], variables, occupied)


def _is_channels(name: str, variables: dict[str, Stored], occupied: set[str]) -> bool:
    """A beamformed image may have a line for each element too, so transmit delays must be there too."""
    counts = map(_scalar, _beside(name, _ELEMENTS, variables, occupied).values())
    matches = any(count in variables[name].shape for count in counts)
    return bool(
        _CHANNEL_NAMES.search(name) or (matches and _beside(name, _TRANSMISSION, variables, occupied))
    )


def _describe(name: str, variables: dict[str, Stored], occupied: set[str]) -> Stored:
    """Fill in what the other variables say about one."""
    stored = variables[name]
    own = {basename(other): item for other, item in variables.items() if dirname(other) == dirname(name)}
    if (kind := _scalar(own.get("kind"))) in KINDS:
        stored.kind = kind
    elif kind := _KIND_NAMES.get(_plain(name)):
        stored.options["kind"] = kind
    if "uslab_frame" in own:  # as `save` wrote it, so that units and axes are certain
        stored.frames_last, stored.picture, stored.depth_axis = False, True, -2
        stored.options |= {field: _scalar(own.get(field)) for field in ("geometry", "carrier")}
        stored.options |= {
            field: own[field].whole().ravel() for field in ("spacing", "origin") if field in own
        }
    stored.angles = [math.prod(item.shape) for item in _beside(name, _ANGLES, variables, occupied).values()]
    for option, pattern in _SETTINGS.items():
        low, high = _PLAUSIBLE.get(option, (-np.inf, np.inf))
        values = {}
        for other, item in _beside(name, pattern, variables, occupied).items():
            if isinstance(value := _scalar(item), int | float) and low <= value <= high:
                values[other] = stored.options[option] = float(value)
            else:
                stored.assumed.append(f"{basename(other)} was ignored: it is not one {option} in SI units.")
        if len(set(values.values())) > 1:
            stored.conflicts[option] = ", ".join(f"{other} = {value:g}" for other, value in values.items())
    return stored


def _beside(name: str, pattern: str, variables: dict[str, Stored], occupied: set[str]) -> dict[str, Stored]:
    """The variables so called that lie closest. A group `occupied` by another image describes that one."""
    parts = name.split("/")
    groups = ["/".join(parts[:depth]) for depth in range(len(parts))]
    closeness = {
        other: (sum(other.startswith(f"{group}/") for group in groups), dirname(other) == groups[-1])
        for other in variables
        if re.fullmatch(pattern, _plain(other))
        and (dirname(other) in groups or dirname(other) not in occupied)
    }
    closest = max(closeness.values(), default=None)
    return {other: variables[other] for other in closeness if closeness[other] == closest}


def _plain(name: str) -> str:
    return basename(name).lower().replace("_", "")


def _scalar(variable: Stored | None) -> Any:
    if variable is None or math.prod(variable.shape) != 1:
        return None
    value = np.asarray(variable.whole()).item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
